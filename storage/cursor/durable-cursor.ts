import type { Log } from '../log/log.ts';
import type { StateChange } from '../state/state-log.ts';
import { Cursor } from './cursor.ts';
import { type CursorRecord, decodeCursorRecord, encodeCursorRecord } from './cursor-record.ts';
import { RangeSet } from './range-set.ts';

/**
 * Deliveries are allowed ahead of time, this many at once, so that none waits for a write of its own. After a crash the
 * unused part counts as delivered: a record may be flagged as redelivered wrongly, but never as new.
 */
const DELIVERY_LEASE = 8192;
/** A cursor with no more ranges and counts than this is rewritten whole. */
const MAX_ITEMS_WITHOUT_DELTAS = 16;
/** About what a delta costs beyond its own bytes: its key, its record and later its tombstone. */
const DELTA_OVERHEAD_BYTES = 128;

export type CursorLog = Pick<Log, 'id' | 'epoch' | 'startOffset' | 'clampToEpoch'>;

/** Where a cursor's changes go. */
export interface CursorSink {
  changed(cursor: DurableCursor): void;
  save(): Promise<void>;
  sync(): Promise<void>;
}

/** The state log's key for a cursor's snapshot (0) or one of its deltas (1 and up). */
export function cursorKey(logId: string, name: string, part: number): string {
  return `${logId}/${part}/${name}`;
}

/** A cursor that is stored as a snapshot and the deltas after it. No acknowledged range is ever left out. */
export class DurableCursor extends Cursor {
  readonly #log: CursorLog;
  readonly #name: string;
  readonly #sink: CursorSink;
  readonly #unsavedAcknowledged = new RangeSet();
  readonly #unsavedCounts = new Set<number>();
  #storedParts = 0;
  /** How much may be written as deltas before a snapshot is the cheaper thing to load. */
  #deltaAllowanceBytes = 0;
  #requestedLimit = 0;
  #grantedLimit = 0;
  #renewal: Promise<void> | undefined;

  /** `stored` gives the value of a key in the state log. */
  constructor(log: CursorLog, name: string, sink: CursorSink, stored: (key: string) => Buffer | undefined) {
    super();
    this.#log = log;
    this.#name = name;
    this.#sink = sink;
    for (let bytes = stored(this.#key(0)); bytes; bytes = stored(this.#key(++this.#storedParts))) {
      this.#load(decodeCursorRecord(bytes, this.#key(this.#storedParts)));
    }
    super.acknowledge(0, log.startOffset);
    for (const offset of this.deliveryCounts.keys())
      if (this.isAcknowledged(offset)) this.deliveryCounts.delete(offset);
    this.#requestedLimit = this.deliveredEnd;
    this.#grantedLimit = this.deliveredEnd;
  }

  override get isStored(): boolean {
    return this.#storedParts > 0;
  }

  override moveTo(offset: number): void {
    super.moveTo(offset);
    // A delta can only add.
    this.#deltaAllowanceBytes = 0;
    this.#sink.changed(this);
  }

  override acknowledge(start: number, end: number): void {
    super.acknowledge(start, end);
    const isReported = this.#unsavedAcknowledged.size > 0;
    this.#unsavedAcknowledged.add(start, end);
    if (!isReported) this.#sink.changed(this);
  }

  override beforeDelivering(offset: number): Promise<void> | undefined {
    if (offset + DELIVERY_LEASE / 2 >= this.#grantedLimit && !this.#renewal) {
      this.#renewal = this.#renewLease(offset + DELIVERY_LEASE);
      // Only a caller that has to wait needs to hear of a failure. The next delivery tries again.
      this.#renewal.catch(() => undefined);
    }
    return offset < this.#grantedLimit ? undefined : this.#renewal;
  }

  override firstDeliveriesEnd(start: number): number {
    return Math.min(super.firstDeliveriesEnd(start), this.#grantedLimit);
  }

  override recordDelivery(offset: number): number {
    const earlier = super.recordDelivery(offset);
    if (earlier > 0) {
      this.#unsavedCounts.add(offset);
      this.#sink.changed(this);
    }
    return earlier;
  }

  override save(): Promise<void> {
    return this.#sink.save();
  }

  override sync(): Promise<void> {
    return this.#sink.sync();
  }

  /** Gives back the unused part of the lease, so that a clean restart flags only what was really delivered. */
  endDeliveries(): void {
    if (this.#requestedLimit <= this.deliveredEnd) return;
    this.#requestedLimit = this.deliveredEnd;
    this.#sink.changed(this);
  }

  /** The writes that store what changed since the last call. */
  takeChanges(): StateChange[] {
    const isSmall = this.acknowledged.rangeCount + this.deliveryCounts.size <= MAX_ITEMS_WITHOUT_DELTAS;
    const changes = isSmall || this.#deltaAllowanceBytes <= 0 ? this.#snapshot() : [this.#delta()];
    this.#unsavedAcknowledged.clear();
    this.#unsavedCounts.clear();
    return changes;
  }

  /** The last changes taken were not stored, so the next must be a snapshot that also removes whatever they touched. */
  changesFailed(storedPartsBefore: number): void {
    this.#storedParts = Math.max(this.#storedParts, storedPartsBefore);
    this.#deltaAllowanceBytes = 0;
  }

  get storedParts(): number {
    return this.#storedParts;
  }

  #load(record: CursorRecord): void {
    const end = this.#log.clampToEpoch(record.epoch, Number.POSITIVE_INFINITY);
    for (const [start, stop] of record.acknowledged) this.acknowledged.add(start, Math.min(stop, end));
    for (const [offset, count] of record.deliveryCounts) if (offset < end) this.deliveryCounts.set(offset, count);
    this.deliveredEnd = Math.min(record.deliveryLimit, end);
  }

  async #renewLease(limit: number): Promise<void> {
    try {
      this.#requestedLimit = Math.max(limit, this.#requestedLimit);
      this.#sink.changed(this);
      await this.save();
      this.#grantedLimit = Math.max(limit, this.#grantedLimit);
    } finally {
      this.#renewal = undefined;
    }
  }

  #snapshot(): StateChange[] {
    const value = this.#encode(this.acknowledged, this.deliveryCounts.keys());
    const changes: StateChange[] = [{ key: this.#key(0), value }];
    for (let part = 1; part < this.#storedParts; part++) changes.push({ key: this.#key(part), value: null });
    this.#storedParts = 1;
    this.#deltaAllowanceBytes = value.length;
    return changes;
  }

  #delta(): StateChange {
    const value = this.#encode(this.#unsavedAcknowledged, this.#unsavedCounts);
    this.#deltaAllowanceBytes -= value.length + DELTA_OVERHEAD_BYTES;
    return { key: this.#key(this.#storedParts++), value };
  }

  #encode(acknowledged: RangeSet, countedOffsets: Iterable<number>): Buffer {
    return encodeCursorRecord({
      epoch: this.#log.epoch,
      deliveryLimit: this.#requestedLimit,
      acknowledged: [...acknowledged.ranges()],
      deliveryCounts: [...countedOffsets].flatMap((offset) => {
        const count = this.deliveryCounts.get(offset);
        return count ? [[offset, count] as const] : [];
      }),
    });
  }

  #key(part: number): string {
    return cursorKey(this.#log.id, this.#name, part);
  }
}
