import type { Topics } from '../../../../broker/topics/topics.ts';
import type { Durability } from '../../../../storage/ledger/ledger-store.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { GroupEntry } from '../group-entry.ts';
import type { GroupWriter } from '../group-writer.ts';
import { deleteOffset, deletePendingOffset, putOffset, putPendingOffset } from '../records.ts';
import type { CommittedOffset, PartitionId } from './offset-table.ts';
import type { PendingOffset } from './pending-offsets.ts';

/** Each deletion repeats the group id, so a group's are split over writes of a bounded size. */
const MAX_DELETIONS_PER_WRITE = 256;

interface OffsetChanges {
  readonly put?: readonly CommittedOffset[];
  readonly deleted?: readonly PartitionId[];
  readonly dropped: readonly PendingOffset[];
}

/**
 * Every change to the offsets of a bundle's groups. Of two offsets for one partition the one that was sent later
 * counts, so whatever takes effect drops, in the same write, the pending offsets that came before it.
 */
export class OffsetStore {
  readonly #writer: GroupWriter;
  readonly #topics: Topics;

  constructor(writer: GroupWriter, topics: Topics) {
    this.#writer = writer;
    this.#topics = topics;
  }

  /** The offsets show in the group's table once they are durable. */
  commit(entry: GroupEntry, offsets: readonly CommittedOffset[]): Promise<ErrorCode> {
    const dropped = offsets.flatMap((offset) => entry.pending.ofPartition(offset));
    return this.#change(entry, { put: offsets, dropped });
  }

  /** They are pending at once, so that a commit that is written behind them knows of them. */
  addPending(entry: GroupEntry, producerId: number, offsets: readonly CommittedOffset[]): Promise<ErrorCode> {
    const sequence = entry.pending.nextSequence;
    const added = offsets.map((offset) => ({ producerId, sequence, offset }));
    for (const pending of added) entry.pending.add(pending);
    const changes = added.map((pending) => putPendingOffset(entry.id, pending));
    return this.#writer.write(entry, changes);
  }

  /** Ends a producer's transaction. The outcome is on disk when this gives no error. */
  async complete(entry: GroupEntry, producerId: number, isCommitted: boolean): Promise<ErrorCode> {
    let own = entry.pending.ofProducer(producerId);
    // Whether these have been overtaken is known only when the writes that would drop them have settled.
    while (own.some(({ dropping }) => dropping)) {
      await Promise.all(own.map(({ dropping }) => dropping));
      own = entry.pending.ofProducer(producerId);
    }
    if (own.length === 0) return this.#writer.sync(entry.id);
    if (!isCommitted) return this.#change(entry, { dropped: own }, 'fsync');
    const put = own.map(({ offset }) => offset).filter(({ topicId }) => this.#topics.getById(topicId));
    const dropped = own.flatMap(({ offset, sequence }) =>
      entry.pending.ofPartition(offset).filter((other) => other.sequence <= sequence),
    );
    return this.#change(entry, { put, dropped }, 'fsync');
  }

  /** What fails here is still in the table. */
  async remove(entry: GroupEntry, partitions: readonly PartitionId[]): Promise<ErrorCode> {
    const writes: Promise<ErrorCode>[] = [];
    for (let start = 0; start < partitions.length; start += MAX_DELETIONS_PER_WRITE) {
      const deleted = partitions.slice(start, start + MAX_DELETIONS_PER_WRITE);
      const dropped = deleted.flatMap((partition) => entry.pending.ofPartition(partition));
      writes.push(this.#change(entry, { deleted, dropped }));
    }
    return (await Promise.all(writes)).find((outcome) => outcome !== ErrorCode.None) ?? ErrorCode.None;
  }

  #change(entry: GroupEntry, wanted: OffsetChanges, durability?: Durability): Promise<ErrorCode> {
    const { put = [], deleted = [], dropped } = wanted;
    const changes = [
      ...put.map((offset) => putOffset(entry.id, offset)),
      ...deleted.map((partition) => deleteOffset(entry.id, partition)),
      ...dropped.map((pending) => deletePendingOffset(entry.id, pending)),
    ];
    const apply = (): void => {
      for (const offset of put) entry.offsets.set(offset);
      for (const partition of deleted) entry.offsets.delete(partition);
      for (const pending of dropped) entry.pending.delete(pending);
    };
    const writing = this.#writer.write(entry, changes, { apply, durability });
    if (dropped.length > 0) markDropping(dropped, writing);
    return writing;
  }
}

function markDropping(dropped: readonly PendingOffset[], writing: Promise<unknown>): void {
  const dropping: Promise<void> = writing.then(() => {
    for (const pending of dropped) if (pending.dropping === dropping) pending.dropping = undefined;
  });
  for (const pending of dropped) pending.dropping = dropping;
}
