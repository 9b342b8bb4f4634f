import type { Cursor } from '../../storage/cursor/cursor.ts';
import { RangeSet } from '../../storage/cursor/range-set.ts';
import { isStorageError } from '../../storage/errors.ts';
import type { Log } from '../../storage/log/log.ts';
import type { StoredRecord } from '../../storage/records/record.ts';
import type { Backlog } from './backlog.ts';
import type { ReadAhead } from './record-window.ts';

/** With one batch more, these are all the message bytes that a backlog holds. */
const READ_AHEAD_BYTES = 256 * 1024;
const REDELIVERY_READ_AHEAD_BYTES = 64 * 1024;

/** Out of range means that the start of the log moved past the read, which the next look sees as a gap. */
function ignoreOutOfRange(error: unknown): void {
  if (!isStorageError(error, 'OFFSET_OUT_OF_RANGE')) throw error;
}

/** The ready offsets are those that were released, and those from `#nextFresh` on that the cursor does not hold. */
export abstract class CursorBacklog<Item extends StoredRecord> implements Backlog {
  readonly #log: Pick<Log, 'endOffset'>;
  readonly #cursor: Cursor;
  readonly #openWindow: (maxBytes: number) => ReadAhead<Item>;
  readonly #onAcknowledged: () => void;
  readonly #unacknowledged = new RangeSet();
  readonly #released = new RangeSet();
  readonly #freshWindow: ReadAhead<Item>;
  readonly #releasedWindow: ReadAhead<Item>;
  readonly #listeners = new Set<() => void>();
  readonly #unwatch: () => void;
  #nextFresh = 0;
  #wait: Promise<void> | undefined;
  #closed = false;

  constructor(
    log: Pick<Log, 'endOffset' | 'watch'>,
    cursor: Cursor,
    openWindow: (maxBytes: number) => ReadAhead<Item>,
    onAcknowledged: () => void,
  ) {
    this.#log = log;
    this.#cursor = cursor;
    this.#openWindow = openWindow;
    this.#onAcknowledged = onAcknowledged;
    this.#freshWindow = openWindow(READ_AHEAD_BYTES);
    this.#releasedWindow = openWindow(REDELIVERY_READ_AHEAD_BYTES);
    this.#unwatch = log.watch(() => this.onLogChanged());
  }

  get readyCount(): number {
    return this.readyOffsetCount();
  }

  get closed(): boolean {
    return this.#closed;
  }

  get unacknowledgedCount(): number {
    return this.#unacknowledged.size;
  }

  head(): Item | Promise<void> | undefined {
    while (this.readyOffsetCount() > 0) {
      if (this.#wait) return this.#wait;
      const released = this.#released.first;
      const offset = released ?? this.nextFreshOffset;
      const window = released === undefined ? this.#freshWindow : this.#releasedWindow;
      const found = window.find(offset);
      if (typeof found === 'number') {
        this.#skipGap(offset, released === undefined ? found : offset + 1);
        continue;
      }
      const work = found ? this.#cursor.beforeDelivering(offset) : window.load(offset);
      return work ? this.#waitFor(work) : found;
    }
    this.dropReadAhead();
    return undefined;
  }

  claim(offset: number): void {
    if (offset >= this.#nextFresh) this.#nextFresh = offset + 1;
    else this.#released.delete(offset, offset + 1);
    this.#unacknowledged.add(offset, offset + 1);
  }

  recordDelivery(offset: number): number {
    return this.#cursor.recordDelivery(offset);
  }

  freshRunEnd(start: number): number {
    if (this.#closed || this.#wait || this.#released.size > 0 || start !== this.#nextFresh) return start;
    return Math.min(this.readableEnd, this.#cursor.firstDeliveriesEnd(start));
  }

  freshAt(offset: number): Item | undefined {
    const found = this.#freshWindow.find(offset);
    return typeof found === 'number' ? undefined : found;
  }

  deliverRun(start: number, end: number): void {
    this.#nextFresh = end;
    this.#unacknowledged.add(start, end);
    this.#cursor.recordFirstDeliveries(end);
  }

  async read(offset: number): Promise<Item | undefined> {
    const window = this.#openWindow(0);
    let found = window.find(offset);
    while (found === undefined && offset < this.readableEnd) {
      await window.load(offset).catch(ignoreOutOfRange);
      found = window.find(offset);
    }
    return typeof found === 'number' ? undefined : found;
  }

  acknowledge(offset: number): void {
    if (this.#letGo(offset)) this.#settle(offset, offset + 1);
  }

  acknowledgeRun(start: number, end: number): void {
    if (this.#unacknowledged.nextMissing(start) < end) {
      for (let offset = start; offset < end; offset++) this.acknowledge(offset);
      return;
    }
    this.#unacknowledged.delete(start, end);
    this.#settle(start, end);
  }

  isReady(offset: number): boolean {
    return !this.isHeld(offset) && this.nextUnacknowledged(offset) === offset;
  }

  nextUnacknowledged(offset: number): number {
    return this.#cursor.nextUnacknowledged(offset);
  }

  drop(offset: number): void {
    this.settleRange(offset, offset + 1);
  }

  release(offset: number): void {
    if (!this.#letGo(offset)) return;
    this.#released.add(offset, offset + 1);
    this.#notify();
  }

  async purge(): Promise<number> {
    const count = this.readyCount;
    if (count === 0) return 0;
    for (const [start, end] of this.#released.ranges()) this.#settle(start, end);
    this.#released.clear();
    this.#settle(this.#nextFresh, this.readableEnd);
    this.dropReadAhead();
    await this.flush();
    return count;
  }

  async flush(): Promise<void> {
    if (!this.#closed) await this.#cursor.save();
  }

  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  dropReadAhead(): void {
    this.#freshWindow.clear();
    this.#releasedWindow.clear();
  }

  /** From here the backlog is empty, and does nothing. */
  close(): void {
    this.#closed = true;
    this.#unwatch();
    this.#unacknowledged.clear();
    this.dropReadAhead();
    this.#notify();
  }

  /** Records from this offset on are not to be handed out yet. */
  protected get readableEnd(): number {
    return this.#log.endOffset;
  }

  /** The lowest offset that has never been claimed and is not acknowledged. */
  protected get nextFreshOffset(): number {
    return this.#cursor.nextUnacknowledged(this.#nextFresh);
  }

  /** How many offsets are ready, whether or not each has a record. */
  protected readyOffsetCount(): number {
    if (this.#closed) return 0;
    const cursor = this.#cursor;
    const end = this.readableEnd;
    const knownEnd = Math.max(cursor.acknowledgedEnd, end);
    const unreadable = knownEnd > end ? cursor.countUnacknowledged(end, knownEnd) : 0;
    return knownEnd - cursor.acknowledgedCount - unreadable - this.#unacknowledged.size;
  }

  /** What the read-ahead knows of an offset, with no I/O. */
  protected peek(offset: number): Item | number | undefined {
    return this.#freshWindow.find(offset);
  }

  protected isHeld(offset: number): boolean {
    return this.#unacknowledged.has(offset);
  }

  protected onLogChanged(): void {
    this.#notify();
  }

  /** Acknowledges the offsets whether they are ready or held. */
  protected settleRange(start: number, end: number): void {
    if (this.#closed || start >= end) return;
    this.#unacknowledged.delete(start, end);
    this.#skipGap(start, end);
  }

  protected restartAt(offset: number): void {
    this.#cursor.moveTo(offset);
    this.#unacknowledged.clear();
    this.#released.clear();
    this.#nextFresh = offset;
    this.dropReadAhead();
    this.#notify();
  }

  /** Returns whether the offset was held. */
  #letGo(offset: number): boolean {
    const { size } = this.#unacknowledged;
    this.#unacknowledged.delete(offset, offset + 1);
    return this.#unacknowledged.size < size;
  }

  #skipGap(start: number, end: number): void {
    this.#released.delete(start, end);
    this.#settle(start, end);
  }

  #settle(start: number, end: number): void {
    this.#cursor.acknowledge(start, end);
    this.#onAcknowledged();
  }

  #waitFor(work: Promise<void>): Promise<void> {
    this.#wait = work
      .catch((error: unknown) => {
        if (!this.#closed) ignoreOutOfRange(error);
      })
      .finally(() => {
        this.#wait = undefined;
      });
    return this.#wait;
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
