import type { Cursor, CursorPosition } from '../../../storage/cursor/cursor.ts';
import type { CursorStore } from '../../../storage/cursor/cursor-store.ts';
import type { PartitionLog } from '../reached-log.ts';
import type { SubscriptionIdentity } from '../topic-subscriptions.ts';
import { PartitionBacklog } from './partition-backlog.ts';
import type { SharedReading } from './shared-reading.ts';

/** What the metadata holds of a durable subscription. */
export interface SubscriptionRecord extends SubscriptionIdentity {
  /** Names the cursor, so that a subscription which is deleted and created again cannot meet its old one. */
  readonly id: string;
  readonly topicId: string;
  /** In a cluster: where to look before taking a topic that is not known for one that was deleted. */
  readonly topicKey?: string;
  readonly partition: number;
  /** How many partitions the topic had when it was created. */
  readonly partitionCount?: number;
  /** Where it stands until its cursor is first stored, with the log's epoch at the time. Creation is thus one write. */
  readonly startOffset: number;
  readonly startEpoch: number;
  /** Set from the decision to delete it until its cursor is gone. */
  readonly deleted?: true;
}

/** A durable subscription on one partition. Its cursor is loaded when something first needs it. */
export class DurableSubscription {
  readonly record: SubscriptionRecord;
  #position: { readonly log: PartitionLog; readonly cursor: Cursor } | undefined;
  #backlog: PartitionBacklog | undefined;

  constructor(record: SubscriptionRecord) {
    this.record = record;
  }

  /** Undefined until it is loaded. */
  get log(): PartitionLog | undefined {
    return this.#position?.log;
  }

  /** It wants nothing below this offset. Until it is loaded, it may want anything. */
  get floor(): number {
    const position = this.#position;
    return position ? Math.max(position.cursor.floor, position.log.startOffset) : 0;
  }

  /** Undefined until it is loaded. */
  get position(): CursorPosition | undefined {
    return this.#position?.cursor.positionFrom(this.#position.log.startOffset);
  }

  /** A floor that the next owner of its bundle will find too. */
  async storedFloor(): Promise<number> {
    const { floor } = this;
    await this.#position?.cursor.save();
    return floor;
  }

  load(log: PartitionLog, cursors: CursorStore): void {
    if (this.#position) return;
    const { id, startEpoch, startOffset } = this.record;
    const cursor = cursors.open(log, id);
    if (!cursor.isStored) cursor.moveTo(Math.max(log.clampToEpoch(startEpoch, startOffset), log.startOffset));
    this.#position = { log, cursor };
  }

  open(shared: SharedReading): PartitionBacklog {
    if (!this.#position) throw new Error(`the subscription ${this.record.id} is not loaded`);
    if (!this.#backlog || this.#backlog.closed) {
      this.#backlog = new PartitionBacklog(this.#position.log, this.#position.cursor, shared);
    }
    return this.#backlog;
  }

  dropBefore(offset: number): void {
    if (this.#backlog?.closed === false) this.#backlog.acknowledgeRange(0, offset);
    else this.#position?.cursor.acknowledge(0, offset);
  }

  close(): void {
    this.#backlog?.close();
  }
}
