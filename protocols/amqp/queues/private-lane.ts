import { ByteTally } from '../../../broker/queues/byte-tally.ts';
import type { PrivateQueue } from '../../../broker/queues/private-queues.ts';
import { RecordWindow } from '../../../broker/subscriptions/record-window.ts';
import type { Log } from '../../../storage/log/log.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import type { Content } from '../wire/frames.ts';
import { Lane, type Position, type Stretch } from './lane.ts';
import { contentOf, deadlineOf, type TravelledMessage, travelledMessageOf } from './stored-message.ts';

const REREAD_AHEAD_BYTES = 64 * 1024;

/** A log of the queue's own, which holds its messages of one priority. */
export class PrivateLane extends Lane {
  readonly level: number;
  readonly tally: ByteTally;
  readonly #store: PrivateQueue;
  /** Messages are rejected in runs, and each would otherwise read and parse its whole batch. */
  #rereadWindow: RecordWindow | undefined;
  #claimedBytes = 0;

  constructor(store: PrivateQueue, level: number) {
    super(store.backlog);
    this.level = level;
    this.tally = new ByteTally(store);
    this.#store = store;
    this.waitedEnd = this.endOffset;
  }

  get log(): Log {
    return this.#store.log;
  }

  get endOffset(): number {
    return this.#store.log.endOffset;
  }

  get readyBytes(): number | undefined {
    const { bytes } = this.tally;
    return bytes === undefined ? undefined : bytes - this.#claimedBytes;
  }

  measure(): Promise<void> {
    return this.tally.measure();
  }

  contentOf(record: StoredRecord): Content {
    return contentOf(record);
  }

  travelledMessageOf(record: StoredRecord): TravelledMessage {
    return travelledMessageOf({ headers: record.headers(), value: record.value });
  }

  deadlineOf(record: StoredRecord): number | undefined {
    return deadlineOf(record);
  }

  override async read(offset: number): Promise<StoredRecord | undefined> {
    this.#rereadWindow ??= new RecordWindow(this.#store.log, REREAD_AHEAD_BYTES);
    const window = this.#rereadWindow;
    if (window.find(offset) === undefined) await window.load(offset);
    const found = window.find(offset);
    return typeof found === 'object' ? found : super.read(offset);
  }

  override claim(position: Position): void {
    super.claim(position);
    this.#claimedBytes += position.bytes;
  }

  override acknowledge(position: Position): void {
    super.acknowledge(position);
    this.#claimedBytes -= position.bytes;
    this.tally.subtract(position.bytes);
  }

  override claimRun({ offset, sizes, bytes }: Stretch): void {
    this.claimedEnd = offset + sizes.length;
    this.backlog.deliverRun(offset, this.claimedEnd);
    this.#claimedBytes += bytes;
  }

  override acknowledgeRun({ offset, sizes, bytes }: Stretch): void {
    this.backlog.acknowledgeRun(offset, offset + sizes.length);
    this.#claimedBytes -= bytes;
    this.tally.subtract(bytes);
  }

  override drop(position: Position): void {
    super.drop(position);
    this.tally.subtract(position.bytes);
  }

  override release(position: Position): void {
    this.#claimedBytes -= position.bytes;
    super.release(position);
  }

  override purge(): Promise<number> {
    this.tally.reset(this.#claimedBytes);
    return super.purge();
  }

  override dropReadAhead(): void {
    super.dropReadAhead();
    this.#rereadWindow = undefined;
  }
}
