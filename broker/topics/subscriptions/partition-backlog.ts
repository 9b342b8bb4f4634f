import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Cursor, CursorPosition } from '../../../storage/cursor/cursor.ts';
import { StorageError } from '../../../storage/errors.ts';
import { CursorBacklog } from '../../subscriptions/cursor-backlog.ts';
import type { PartitionLog } from '../reached-log.ts';
import type { StartPosition, TopicBacklog, TopicRecord } from '../topic-subscriptions.ts';
import { CommittedWindow } from './committed-window.ts';
import { CompactionGaps } from './compaction-gaps.ts';
import { MIN_READ_AHEAD_BYTES, type SharedReading } from './shared-reading.ts';

export function offsetAt(log: PartitionLog, position: StartPosition): number {
  if (position === 'earliest') return log.startOffset;
  if (position === 'latest') return log.stableOffset;
  if (Number.isNaN(position)) throw new RangeError('a position must be a number');
  return Math.min(Math.max(Math.ceil(position), log.startOffset), log.endOffset);
}

export class PartitionBacklog extends CursorBacklog<TopicRecord> implements TopicBacklog {
  readonly #log: PartitionLog;
  readonly #cursor: Cursor;
  readonly #shared: SharedReading;
  readonly #gaps: CompactionGaps;
  /** The start of the log, as far as the cursor has been told. */
  #knownStart = 0;
  /** An offset at which the last probe found a record. */
  #probedOffset = -1;
  #isProbing = false;
  #lendsRecords = false;
  #lastEnd = Number.POSITIVE_INFINITY;

  constructor(log: PartitionLog, cursor: Cursor, shared: SharedReading) {
    super(
      log,
      cursor,
      (maxBytes) => new CommittedWindow(log, shared, maxBytes, () => this.#lendsRecords),
      () => this.#probeSoon(),
    );
    this.#log = log;
    this.#cursor = cursor;
    this.#shared = shared;
    shared.addReader(log.id);
    this.#gaps = new CompactionGaps(log);
    if (log.closed) this.close();
    else this.#probeSoon();
  }

  override get readyCount(): number {
    const offsets = this.readyOffsetCount();
    if (offsets === 0) return 0;
    const untouchedFrom = Math.max(this.nextFreshOffset, this.#cursor.acknowledgedEnd);
    // At least one, so that somebody goes on to pass the gaps.
    return Math.max(offsets - this.#gaps.countBetween(untouchedFrom, this.readableEnd), 1);
  }

  get floor(): number {
    return Math.max(this.#cursor.floor, this.#log.startOffset);
  }

  get position(): CursorPosition {
    return this.#cursor.positionFrom(this.#log.startOffset);
  }

  override recordDelivery(offset: number): number {
    // It can have been acknowledged over its holder's head, and a count for it would never be removed.
    return this.isHeld(offset) ? super.recordDelivery(offset) : 1;
  }

  lendRecords(): void {
    this.#lendsRecords = true;
  }

  stopAt(endOffset: number): void {
    this.#lastEnd = endOffset;
  }

  acknowledgeRange(start: number, end: number): void {
    this.settleRange(Math.max(start, 0), Math.min(end, this.readableEnd));
  }

  async seek(position: StartPosition): Promise<void> {
    if (this.closed) throw new StorageError('CLOSED', `the subscription on ${this.#log.id} is closed`);
    this.restartAt(offsetAt(this.#log, position));
    this.#probeSoon();
    await this.#cursor.sync();
  }

  override close(): void {
    if (!this.closed) this.#shared.removeReader(this.#log.id);
    super.close();
  }

  protected override get readableEnd(): number {
    return Math.min(this.#log.stableOffset, this.#lastEnd);
  }

  protected override readyOffsetCount(): number {
    const { startOffset } = this.#log;
    if (startOffset > this.#knownStart) {
      this.#knownStart = startOffset;
      if (startOffset > this.#cursor.floor) this.settleRange(0, startOffset);
    }
    return super.readyOffsetCount();
  }

  protected override onLogChanged(): void {
    if (this.#log.closed) {
      this.close();
      return;
    }
    super.onLogChanged();
    this.#probeSoon();
  }

  /**
   * Passes the gaps before the next record. Otherwise the marker after the last record would count as a backlog, and
   * hold back retention, until a consumer with credit came to look at it.
   */
  #probeSoon(): void {
    if (this.#isProbing || !this.#needsProbe()) return;
    this.#isProbing = true;
    void this.#probe();
  }

  #needsProbe(): boolean {
    if (this.closed || this.unacknowledgedCount > 0) return false;
    const offset = this.nextFreshOffset;
    return offset !== this.#probedOffset && offset < this.readableEnd;
  }

  async #probe(): Promise<void> {
    // A consumer that is waiting goes first, and then there is nothing to do.
    await nextTurn();
    const window = new CommittedWindow(this.#log, this.#shared, MIN_READ_AHEAD_BYTES);
    try {
      while (this.#needsProbe()) {
        const offset = this.nextFreshOffset;
        const found = this.peek(offset) ?? window.find(offset);
        if (found === undefined) await window.load(offset);
        else if (typeof found === 'number') this.settleRange(offset, found);
        else this.#probedOffset = offset;
      }
    } catch {
      // The count stays too high. Whoever reads this offset in earnest meets the failure, and can report it.
    } finally {
      this.#isProbing = false;
    }
  }
}
