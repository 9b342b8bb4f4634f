import { setTimeout as delay } from 'node:timers/promises';
import { MAX_UPLOAD_BYTES } from '../../../protocols/amqp/management/limits.ts';
import { type Receipt, transferBytesOf } from '../../../protocols/amqp/management/transfer/transfer-format.ts';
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
    const receipt = this.#hasResumed ? null : this.#target.first.receipt;
    const prefetch = Math.max(this.#fittingPrefetch, receipt?.count ?? 0);
    const batchCount = Math.floor(prefetch / 2);
    if (this.#mayConsume) await feed.consume(prefetch);
    if (receipt) await this.#resume(feed, receipt);
    this.#hasResumed = true;
    const suits = (): boolean => this.#fittingPrefetch > prefetch / 2 && this.#fittingPrefetch < prefetch * 4;
    while (this.taken < goal && !this.#options.signal.aborted) {
      await feed.fill(Math.min(batchCount, goal - this.taken));
      if (feed.held.length === 0) break;
      await this.#storeSome(feed, batchCount);
      if (!suits()) break;
    }
    await feed.stop();
    while (feed.held.length > 0) await this.#storeSome(feed, MAX_BATCH_MESSAGES);
  }

  async #resume(feed: Feed, { count, fingerprint, isSpent }: Receipt): Promise<void> {
    await feed.fill(count);
    const batch = feed.held.slice(0, count);
    const redelivered = batch.filter((delivery) => delivery.redelivered).length;
    const looksTheSame = redelivered === count && fingerprint === fingerprintOf(batch);
    if (looksTheSame && !isSpent) {
      await this.#target.spendReceipt(fingerprint);
      await feed.acknowledge([...batch.keys()]);
      this.recognised += count;
    } else if (looksTheSame || !isSpent) {
      this.perhapsRepeated = redelivered;
    }
  }

  #nextBatchCount({ held }: Feed, maxCount: number): number {
    const { room, maxBodyBytes } = this.#target.state;
    let [count, bytes] = [0, 0];
    for (const delivery of held.slice(0, Math.max(1, Math.min(maxCount, room ?? maxCount)))) {
      const size = transferBytesOf(delivery);
      if (count > 0 && bytes + size > BATCH_BYTES) break;
      if (delivery.body.length > maxBodyBytes || size > MAX_UPLOAD_BYTES) {
        if (count > 0) break;
        const most = Math.min(maxBodyBytes, MAX_UPLOAD_BYTES);
        const raising = size > MAX_UPLOAD_BYTES ? '' : 'raise --amqp-max-message-size, or ';
        const advice = `${raising}take it out at the source`;
        throw new Error(`its first message has ${delivery.body.length} bytes, and the limit is ${most}; ${advice}`);
      }
      [count, bytes] = [count + 1, bytes + size];
      this.#largestBytes = Math.max(this.#largestBytes, size);
      this.hasSeenExpiration ||= flagsExpiration(delivery.properties.readUInt16BE(0));
    }
    return count;
  }

  async #storeSome(feed: Feed, maxCount: number): Promise<void> {
    const { waitMs, signal, onProgress } = this.#options;
    for (const deadlineMs = performance.now() + waitMs; ; await delay(FULL_RETRY_MS)) {
      const batch = feed.held.slice(0, this.#nextBatchCount(feed, maxCount));
      const fingerprint = fingerprintOf(batch);
      const stored = await this.#target.store(batch, feed.consumerTag, fingerprint);
      this.moved += stored.length;
      onProgress();
      if (stored.length === batch.length) await this.#target.spendReceipt(fingerprint);
      if (stored.length > 0) return feed.acknowledge(stored);
      if (signal.aborted || performance.now() >= deadlineMs) {
        throw new Error('the target queue is full; let its consumers catch up, or raise its limit');
      }
    }
  }
}
