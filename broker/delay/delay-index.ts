import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock, Timer } from '../../storage/clock.ts';
import type { Logger } from '../../storage/logger.ts';
import { parseJson } from '../../storage/metadata/json.ts';
import type { NewRecord, StoredRecord } from '../../storage/records/record.ts';
import { Bucket, type BucketDefinition, type BucketHome, copyOf, type Taken } from './bucket.ts';
import { endMs, inTimeOrder, opensAtMs, type Span, spanAt, spanFor } from './time-buckets.ts';

/** Of the current second's records, this much is held in memory and sorted. The rest follows in order of arrival. */
const WINDOW_BYTES = 16 * 1024 * 1024;
/** What one step moves down a level. Records that are due go ahead of the next step. */
const SPLIT_BYTES = 4 * 1024 * 1024;
const MAX_RELEASED_AT_ONCE = 2048;
const RETRY_DELAY_MS = 5000;

export interface DelayIndexOptions {
  /** Unique for all time, among the indexes of one home. */
  readonly id: string;
  readonly durable: boolean;
  readonly home: BucketHome;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Takes records that are due. They leave the index once this resolves, and are offered again if it rejects. */
  release(records: readonly StoredRecord[]): Promise<void>;
}

/** What has been read of one bucket of level 0, earliest first. */
interface Window {
  readonly bucket: Bucket;
  readonly taken: Taken[];
  /** The bucket had more than would fit. */
  isPartial: boolean;
}

/** The stored buckets of a home, by the id of their index. */
export async function storedBuckets(home: BucketHome): Promise<Map<string, BucketDefinition[]>> {
  const byIndex = new Map<string, BucketDefinition[]>();
  for (const entry of await home.metadata.list(home.parentKey)) {
    const bucket = parseJson<BucketDefinition>(entry);
    byIndex.set(bucket.indexId, [...(byIndex.get(bucket.indexId) ?? []), bucket]);
  }
  return byIndex;
}

const byDueTime = (a: Taken, b: Taken): number => a.record.timestampMs - b.record.timestampMs;
const keyOf = ({ level, startMs }: Span): string => `${level}/${startMs}`;

/**
 * Holds records until their timestamps, and then releases each at least once. A far time has a wide bucket, which is
 * split into narrower ones as it draws near. So all reading and writing is sequential, memory does not follow the
 * number of records, and a start opens only the buckets that are due.
 */
export class DelayIndex {
  readonly #options: DelayIndexOptions;
  readonly #bySpan = new Map<string, Bucket>();
  /** In time order. */
  readonly #buckets: Bucket[] = [];
  #window: Window | undefined;
  #state: 'idle' | 'running' | 'erased' = 'idle';
  #working: Promise<void> | undefined;
  #hasNews = false;
  #moving: Promise<unknown> | undefined;
  #timer: Timer | undefined;
  #retryAtMs = 0;

  constructor(options: DelayIndexOptions, stored: readonly BucketDefinition[] = []) {
    this.#options = options;
    for (const definition of stored) this.#insert(new Bucket(definition, options.home, 'stored', this.#wake));
  }

  start(): void {
    this.#state = 'running';
    this.#wake();
  }

  /**
   * Resolves once the record is stored: with `mustSync` on disk, whatever the broker's durability. Its timestamp is when
   * it falls due. An erased index drops it.
   */
  add(record: NewRecord, mustSync = false): Promise<void> {
    if (this.#state === 'erased') return Promise.resolve();
    return this.#bucketFor(spanFor(record.timestampMs, this.#options.clock.nowMs())).add(record, mustSync);
  }

  /** The number of stored records that have yet to be released. The first call opens every bucket. */
  async count(): Promise<number> {
    // One at a time, since opening a log reads its tail.
    for (const bucket of [...this.#buckets]) if (this.#buckets.includes(bucket)) await bucket.open();
    // Records on their way down a level are in two buckets.
    await this.#moving;
    return this.#buckets.reduce((sum, bucket) => sum + bucket.count, 0);
  }

  /** Resolves once there is nothing more to do at the present time. */
  async settled(): Promise<void> {
    do {
      await Promise.all([this.#working, ...this.#buckets.map((bucket) => bucket.settled())]);
    } while (this.#working);
  }

  /** Ends releases. Records can still be added. */
  async stop(): Promise<void> {
    if (this.#state === 'running') this.#state = 'idle';
    this.#timer?.cancel();
    await this.settled();
  }

  async erase(): Promise<void> {
    this.#state = 'erased';
    await this.stop();
    this.#window = undefined;
    this.#bySpan.clear();
    await Promise.all(this.#buckets.splice(0).map((bucket) => bucket.erase()));
  }

  #bucketFor(span: Span): Bucket {
    const existing = this.#bySpan.get(keyOf(span));
    if (existing) return existing;
    const { id: indexId, home, durable } = this.#options;
    const definition = { id: randomUUID(), indexId, ...span };
    return this.#insert(new Bucket(definition, home, durable ? 'new' : 'transient', this.#wake));
  }

  #insert(bucket: Bucket): Bucket {
    this.#bySpan.set(keyOf(bucket.definition), bucket);
    this.#buckets.push(bucket);
    this.#buckets.sort((a, b) => inTimeOrder(a.definition, b.definition));
    return bucket;
  }

  readonly #wake = (): void => {
    this.#hasNews = true;
    if (this.#state === 'running') this.#working ??= this.#work();
  };

  async #work(): Promise<void> {
    const { clock, logger } = this.#options;
    this.#timer?.cancel();
    do {
      // Lets other work in, and the appends that end together share one look.
      await nextTurn();
      this.#hasNews = false;
      if (this.#state !== 'running' || clock.nowMs() < this.#retryAtMs) break;
      try {
        if (await this.#step()) this.#hasNews = true;
      } catch (err) {
        logger.error({ err }, 'could not release delayed messages; trying again');
        this.#retryAtMs = clock.nowMs() + RETRY_DELAY_MS;
      }
    } while (this.#hasNews);
    this.#working = undefined;
    const nextMs = Math.max(this.#nextWorkMs(), this.#retryAtMs);
    if (this.#state === 'running' && Number.isFinite(nextMs)) {
      this.#timer = clock.setTimer(nextMs - clock.nowMs(), this.#wake);
    }
  }

  /**
   * A split that can still be in time takes turns with releases, or a steady stream of them would make it late. One
   * that is late already waits for them, or catching up would make buckets faster than it emptied them.
   */
  async #step(): Promise<boolean> {
    if (!(await this.#releaseDue())) return this.#splitNext();
    const next = this.#nextToSplit();
    if (next && next.definition.startMs > this.#options.clock.nowMs()) await this.#splitNext();
    return true;
  }

  /** Only the first bucket releases, so no record overtakes one that a wider bucket still holds. */
  async #releaseDue(): Promise<boolean> {
    const { clock } = this.#options;
    const bucket = this.#buckets[0];
    if (bucket?.definition.level !== 0 || opensAtMs(bucket.definition) > clock.nowMs()) return false;
    if (this.#window?.bucket !== bucket) {
      this.#window?.bucket.putBack(this.#window.taken);
      this.#window = { bucket, taken: [], isPartial: false };
    }
    const { taken } = this.#window;
    await this.#topUp(this.#window);
    if (this.#state !== 'running') return false;
    const nowMs = clock.nowMs();
    const due = taken.slice(0, MAX_RELEASED_AT_ONCE).filter(({ record }) => record.timestampMs <= nowMs);
    // Until its second has passed, an empty bucket is likely to be needed again.
    if (due.length === 0) return endMs(bucket.definition) <= nowMs && this.#removeIfEmpty(bucket);
    await this.#options.release(due.map(({ record }) => record));
    bucket.acknowledge(taken.splice(0, due.length));
    return true;
  }

  /**
   * A window that is too small for its bucket, and wholly due, is emptied first. Otherwise it would collect the latest
   * records of the whole bucket, each of which keeps in memory the stretch of the log that was read with it.
   */
  async #topUp(window: Window): Promise<void> {
    const { bucket, taken } = window;
    const last = taken.at(-1);
    if (window.isPartial && last && last.record.timestampMs <= this.#options.clock.nowMs()) return;
    let hasRead = true;
    try {
      hasRead = await bucket.fill(taken, WINDOW_BYTES);
    } finally {
      if (hasRead) taken.sort(byDueTime);
    }
    window.isPartial = bucket.count > taken.length;
  }

  /** Earliest first and one level at a time, which also keeps the buckets few after a long stop. */
  async #splitNext(): Promise<boolean> {
    const bucket = this.#nextToSplit();
    if (!bucket) return false;
    const taken: Taken[] = [];
    try {
      if (!(await bucket.fill(taken, SPLIT_BYTES))) return await this.#removeIfEmpty(bucket);
      if (this.#canSkipSplitting(bucket, taken)) {
        await this.#options.release(taken.sort(byDueTime).map(({ record }) => record));
        bucket.acknowledge(taken);
      } else {
        const moved = this.#moveDown(bucket, taken);
        this.#moving = Promise.allSettled([moved]);
        await moved;
      }
      return true;
    } catch (error) {
      bucket.putBack(taken);
      throw error;
    }
  }

  /**
   * Whether `taken` is all that falls due up to the bucket's end, which has passed. Catching up after a long stop would
   * otherwise make and erase a bucket for each second that has a record.
   */
  #canSkipSplitting(bucket: Bucket, taken: readonly Taken[]): boolean {
    const [first, next] = this.#buckets;
    const limitMs = Math.min(this.#options.clock.nowMs(), next?.definition.startMs ?? Number.POSITIVE_INFINITY);
    const isWhole = taken.length === bucket.count;
    return this.#state === 'running' && bucket === first && isWhole && endMs(bucket.definition) <= limitMs;
  }

  #nextToSplit(): Bucket | undefined {
    const nowMs = this.#options.clock.nowMs();
    return this.#buckets.find(({ definition }) => definition.level > 0 && opensAtMs(definition) <= nowMs);
  }

  async #moveDown(bucket: Bucket, taken: readonly Taken[]): Promise<void> {
    const level = bucket.definition.level - 1;
    const appends = taken.map(({ record }) =>
      this.#bucketFor(spanAt(level, record.timestampMs)).add(copyOf(record), true),
    );
    await Promise.all(new Set(appends));
    bucket.acknowledge(taken);
  }

  async #removeIfEmpty(bucket: Bucket): Promise<boolean> {
    if (bucket.count > 0 || bucket.isAppending) return false;
    this.#buckets.splice(this.#buckets.indexOf(bucket), 1);
    // After a failed erasure, two stored buckets can have one span.
    if (this.#bySpan.get(keyOf(bucket.definition)) === bucket) this.#bySpan.delete(keyOf(bucket.definition));
    if (this.#window?.bucket === bucket) this.#window = undefined;
    await bucket.erase();
    return true;
  }

  /** A bucket that waits only for an append needs no timer: the append's end wakes the index. */
  #nextWorkMs(): number {
    const nowMs = this.#options.clock.nowMs();
    let nextMs = Number.POSITIVE_INFINITY;
    for (const [place, bucket] of this.#buckets.entries()) {
      const { definition, isAppending } = bucket;
      if (definition.level === 0 && place > 0) continue;
      const window = this.#window?.bucket === bucket ? this.#window : undefined;
      const readsAtMs = window && bucket.count === 0 ? endMs(definition) : opensAtMs(definition);
      const atMs = window?.taken[0]?.record.timestampMs ?? readsAtMs;
      if (!isAppending || atMs > nowMs) nextMs = Math.min(nextMs, atMs);
    }
    return nextMs;
  }
}
