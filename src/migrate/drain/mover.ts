import { setTimeout as delay } from 'node:timers/promises';
import { MAX_UPLOAD_BYTES } from '../../../protocols/amqp/management/limits.ts';
import { transferBytesOf } from '../../../protocols/amqp/management/transfer/transfer-format.ts';
import { flagsExpiration } from '../../../protocols/amqp/wire/property-edits.ts';
import { Feed } from './feed.ts';
import { fingerprintOf } from './fingerprint.ts';
import type { Source } from './source.ts';
import type { TargetQueue } from './target-queue.ts';

const MIB = 1024 * 1024;
/** Two batches are held: one is stored while the next arrives. */
const MAX_BATCH_MESSAGES = 500;
const BATCH_BYTES = 4 * MIB;
/** A prefetch is a count, so this holds only for messages no larger than those seen so far. */
const HELD_BYTES = 64 * MIB;
/** Until some have been seen. */
const FIRST_PREFETCH = 16;
/**
 * For messages that are got one at a time. To a quorum queue each is then an acknowledgement of its own, and with 32 under
 * way RabbitMQ's channel holds further ones back, and drops them if it is closed.
 */
const MAX_HELD_BY_GETTING = 24;
const FULL_RETRY_MS = 100;

export interface MoverOptions {
  readonly source: Source;
  /** How long a full queue may take to make room. */
  readonly waitMs: number;
  /** It then stores what it holds, and ends. */
  readonly signal: AbortSignal;
  /** Whether others read the source too, so that nothing can be told from what is at its head. */
  readonly allowConsumers: boolean;
  onProgress(): void;
}

/** Moves one queue's messages. Each is acknowledged only once the target has it on disk. */
export class Mover {
  moved = 0;
  /** Stored by an earlier drain, which did not live to acknowledge them. */
  recognised = 0;
  /** At most this many of `moved` were stored by an earlier drain too. */
  perhapsRepeated = 0;
  hasSeenExpiration = false;
  readonly #queue: string;
  readonly #target: TargetQueue;
  readonly #options: MoverOptions;
  readonly #mayConsume: boolean;
  #largestBytes = 0;
  #hasResumed = false;

  /** An auto-delete queue would go, with all its messages, when a consumer does. */
  constructor(queue: string, target: TargetQueue, mayConsume: boolean, options: MoverOptions) {
    this.#queue = queue;
    this.#target = target;
    this.#mayConsume = mayConsume;
    this.#options = options;
  }

  get taken(): number {
    return this.moved + this.recognised;
  }

  /** Takes this many, or fewer if the source runs out, and any more that it has been sent by then. */
  async move(count: number): Promise<void> {
    const goal = this.taken + count;
    for (let before = -1; this.taken > before && this.taken < goal && !this.#options.signal.aborted; ) {
      before = this.taken;
      const feed = new Feed(await this.#options.source.openChannel(), this.#queue);
      try {
        await this.#pass(feed, goal);
      } finally {
        await feed.close();
      }
    }
  }

  get #fittingPrefetch(): number {
    if (this.#largestBytes === 0) return FIRST_PREFETCH;
    const most = this.#mayConsume ? 2 * MAX_BATCH_MESSAGES : MAX_HELD_BY_GETTING;
    return Math.max(2, Math.min(most, Math.floor(HELD_BYTES / this.#largestBytes)));
  }

  /** It ends early if another prefetch would suit. It gives nothing back, since a quorum queue would count that. */
  async #pass(feed: Feed, goal: number): Promise<void> {
    const inDoubt = this.#hasResumed ? 0 : (this.#target.first.receipt?.count ?? 0);
    const prefetch = Math.max(this.#fittingPrefetch, inDoubt + 1);
    const batchCount = Math.floor(prefetch / 2);
    if (this.#mayConsume) await feed.consume(prefetch);
    if (inDoubt > 0) await this.#resume(feed, inDoubt);
    this.#hasResumed = true;
    const suits = (): boolean => this.#fittingPrefetch > prefetch / 2 && this.#fittingPrefetch < prefetch * 4;
    while (this.taken < goal && !this.#options.signal.aborted) {
      await feed.fill(Math.min(batchCount + 1, goal - this.taken));
      if (feed.held.length === 0) break;
      await this.#storeSome(feed, batchCount);
      if (!suits()) break;
    }
    await feed.stop();
    while (feed.held.length > 0) await this.#storeSome(feed, MAX_BATCH_MESSAGES);
  }

  async #resume(feed: Feed, count: number): Promise<void> {
    await feed.fill(count + 1);
    const batch = feed.held.slice(0, count);
    const fingerprint = this.#target.first.receipt?.fingerprint;
    const redelivered = batch.filter((delivery) => delivery.redelivered).length;
    if (fingerprint && redelivered === count && fingerprint === this.#fingerprintOf(feed, count)) {
      await feed.acknowledge([...batch.keys()]);
      this.recognised += count;
    } else if (!fingerprint) {
      this.perhapsRepeated = redelivered;
    }
  }

  #fingerprintOf({ held }: Feed, count: number): string | undefined {
    const { source, allowConsumers } = this.#options;
    const origin = `${source.name}/${this.#queue}`;
    return allowConsumers ? undefined : fingerprintOf(origin, held, count, this.#target.first.hasPriorities);
  }

  /** The last that is held stays back if it can, to be part of the fingerprint. */
  #nextBatchCount({ held }: Feed, maxCount: number): number {
    const most = Math.max(1, Math.min(maxCount, held.length - 1, this.#target.state.room ?? maxCount));
    let [count, bytes] = [0, 0];
    for (const delivery of held.slice(0, most)) {
      const size = transferBytesOf(delivery);
      if (count > 0 && bytes + size > BATCH_BYTES) break;
      if (size > MAX_UPLOAD_BYTES) throw new Error(`a message has ${size} bytes; a drain moves ${MAX_UPLOAD_BYTES}`);
      [count, bytes] = [count + 1, bytes + size];
      this.#largestBytes = Math.max(this.#largestBytes, size);
      this.hasSeenExpiration ||= flagsExpiration(delivery.properties.readUInt16BE(0));
    }
    return count;
  }

  async #storeSome(feed: Feed, maxCount: number): Promise<void> {
    const { waitMs, signal, onProgress } = this.#options;
    for (const deadlineMs = performance.now() + waitMs; ; await delay(FULL_RETRY_MS)) {
      const count = this.#nextBatchCount(feed, maxCount);
      const fingerprint = this.#fingerprintOf(feed, count);
      const stored = await this.#target.store(feed.held.slice(0, count), feed.consumerTag, fingerprint);
      this.moved += stored.length;
      onProgress();
      if (stored.length > 0) return feed.acknowledge(stored);
      if (signal.aborted || performance.now() >= deadlineMs) {
        throw new Error('the target queue is full; let its consumers catch up, or raise its limit');
      }
    }
  }
}
