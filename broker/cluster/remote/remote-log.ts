import type { BufferLoan } from '../../../storage/buffer-loan.ts';
import type { Clock } from '../../../storage/clock.ts';
import { isStorageError } from '../../../storage/errors.ts';
import type { Durability } from '../../../storage/ledger/ledger-store.ts';
import type { AppendResult, Log, TimedOffset } from '../../../storage/log/log.ts';
import type { InFlightMeter } from '../../../storage/log/log-services.ts';
import { endOffsetOf } from '../../../storage/records/batch.ts';
import type { Stretch } from '../../topics/committed-read.ts';
import type { FollowedLog, LedgerOutline } from '../../topics/reached-log.ts';
import { partitionLogId } from '../../topics/topic-registry.ts';
import { AppendQueue } from './append-queue.ts';
import type { BundleWatch, WatchedLog } from './bundle-watch.ts';
import {
  APPEND,
  FIND_BY_TIME,
  LOOK,
  type LogChange,
  type LogMethod,
  type LogState,
  type Place,
  type PlaceRequest,
  READ,
  READ_COMMITTED,
  type Tail,
} from './methods.ts';
import type { OwnerCalls } from './owner-calls.ts';

/** What the followed logs of one bundle share. */
export interface RemoteLogServices {
  readonly calls: OwnerCalls;
  readonly watch: BundleWatch;
  readonly inFlight: InFlightMeter;
  readonly clock: Clock;
  /** The log itself, if this broker has it open. */
  local(logId: string): Promise<Log> | undefined;
}

export class RemoteLog implements FollowedLog, WatchedLog {
  readonly id: string;
  readonly place: Place;
  epoch = 0;
  startOffset = 0;
  endOffset = 0;
  stableOffset = 0;
  sizeBytes = 0;
  ledgers: readonly LedgerOutline[] = [];
  closed = false;
  readonly #services: RemoteLogServices;
  readonly #watchers = new Set<() => void>();
  #opening: Promise<this> | undefined;
  #appends: AppendQueue | undefined;
  #tail: Tail | undefined;
  #local: Log | undefined;

  constructor(place: Place, services: RemoteLogServices) {
    this.id = partitionLogId({ id: place.topicId }, place.partition);
    this.place = place;
    this.#services = services;
  }

  /** Every call returns the same promise, unless it failed. */
  open(): Promise<this> {
    this.#opening ??= this.catchUp().then(
      () => this,
      (error: unknown) => {
        this.#opening = undefined;
        throw error;
      },
    );
    return this.#opening;
  }

  async catchUp(): Promise<void> {
    try {
      this.ledgers = await this.#call(LOOK, { place: this.place });
    } catch (error) {
      // A log that has gone with its topic has nothing left to catch up with.
      if (!this.closed) throw error;
    }
  }

  append(batch: Buffer, durability?: Durability, isChecksumFresh?: boolean): Promise<AppendResult> {
    const { calls, inFlight, clock } = this.#services;
    this.#appends ??= new AppendQueue({
      inFlight,
      clock,
      send: (appends, timeoutMs) => this.#call(APPEND, { place: this.place, appends }, timeoutMs),
      pause: () => calls.pause(),
    });
    return this.#appends.add({ batch, durability, isChecksumFresh });
  }

  read(offset: number, maxBytes: number): Promise<Buffer[]> {
    return this.#call(READ, { place: this.place, offset, maxBytes });
  }

  readCommitted(offset: number, maxBytes: number): Promise<Stretch> {
    this.#findLocal();
    return this.#call(READ_COMMITTED, { place: this.place, offset, maxBytes });
  }

  readCached(offset: number, maxBytes: number, loan?: BufferLoan): Buffer[] | undefined {
    if (this.#local?.closed) this.#local = undefined;
    if (this.#local) return this.#local.readCached(offset, maxBytes, loan);
    if (!this.#tail || offset < this.#tail.offset) return undefined;
    const batches = this.#tail.batches.filter((batch) => endOffsetOf(batch) > offset);
    return batches.length > 0 ? batches : undefined;
  }

  findByTime(timestampMs: number): Promise<TimedOffset | undefined> {
    return this.#call(FIND_BY_TIME, { place: this.place, timestampMs });
  }

  /** Bookies keep all that a reader has seen, so no epoch ends before a stored position. Call `catchUp` first. */
  clampToEpoch(_: number, offset: number): number {
    return Math.min(offset, this.endOffset);
  }

  watch(listener: () => void): () => void {
    const { watch } = this.#services;
    const watcher = (): void => listener();
    if (this.#watchers.add(watcher).size === 1 && !this.closed) watch.add(this);
    return () => {
      if (this.#watchers.delete(watcher) && this.#watchers.size === 0) watch.drop(this);
    };
  }

  onChange({ state, tail }: LogChange): void {
    if (tail) this.#keepBriefly(tail);
    this.#learn(state);
  }

  close(): void {
    this.closed = true;
    this.#local = undefined;
    this.#services.watch.drop(this);
    this.#notify();
    this.#watchers.clear();
  }

  async #call<Request extends PlaceRequest, Result>(
    method: LogMethod<Request, Result>,
    request: Request,
    timeoutMs?: number,
  ): Promise<Result> {
    try {
      const { state, result } = await this.#services.calls.toPartition(method, request, timeoutMs);
      this.#learn(state);
      return result;
    } catch (error) {
      // The reader will look where the log starts now.
      if (isStorageError(error, 'OFFSET_OUT_OF_RANGE')) await this.catchUp();
      throw error;
    }
  }

  /** Answers can overtake each other, and come from two owners. */
  #learn({ epoch, startOffset, endOffset, stableOffset, sizeBytes }: LogState): void {
    if (this.closed) return;
    const hasMoved = startOffset > this.startOffset || endOffset > this.endOffset || stableOffset > this.stableOffset;
    if (epoch >= this.epoch && startOffset >= this.startOffset && endOffset >= this.endOffset)
      this.sizeBytes = sizeBytes;
    this.epoch = Math.max(this.epoch, epoch);
    this.startOffset = Math.max(this.startOffset, startOffset);
    this.endOffset = Math.max(this.endOffset, endOffset);
    this.stableOffset = Math.max(this.stableOffset, stableOffset);
    if (hasMoved) this.#notify();
  }

  /** Readers that are waiting for it look in the next turn. */
  #keepBriefly(tail: Tail): void {
    this.#tail = tail;
    setImmediate(() =>
      setImmediate(() => {
        if (this.#tail === tail) this.#tail = undefined;
      }),
    );
  }

  #findLocal(): void {
    if (this.#local) return;
    const keep = (log: Log): void => {
      this.#local = log;
    };
    // The read that is on its way meets the same failure.
    this.#services.local(this.id)?.then(keep, () => {});
  }

  #notify(): void {
    for (const watcher of [...this.#watchers]) watcher();
  }
}
