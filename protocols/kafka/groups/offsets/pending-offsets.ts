import type { CommittedOffset, PartitionId } from './offset-table.ts';

/** An offset that a transaction has committed, and that counts only if the transaction does. */
export interface PendingOffset {
  readonly producerId: number;
  /** Orders the pending offsets of one group. */
  readonly sequence: number;
  readonly offset: CommittedOffset;
  /** A write that removes it, until that has settled. It never rejects. */
  dropping?: Promise<unknown> | undefined;
}

function keyOf({ topicId, partition }: PartitionId): string {
  return `${topicId}/${partition}`;
}

/** One group's pending offsets. */
export class PendingOffsets {
  readonly #byPartition = new Map<string, Map<number, PendingOffset>>();
  readonly #byProducer = new Map<number, Set<PendingOffset>>();
  #nextSequence = 0;

  get isEmpty(): boolean {
    return this.#byProducer.size === 0;
  }

  get nextSequence(): number {
    return this.#nextSequence;
  }

  /** A partition comes once for each producer. */
  partitions(): PartitionId[] {
    return [...this.#byProducer.values()].flatMap((own) => [...own].map(({ offset }) => offset));
  }

  ofPartition(partition: PartitionId): PendingOffset[] {
    return this.isEmpty ? [] : [...(this.#byPartition.get(keyOf(partition))?.values() ?? [])];
  }

  ofProducer(producerId: number): PendingOffset[] {
    return [...(this.#byProducer.get(producerId) ?? [])];
  }

  /** Replaces what the same producer has pending for the partition. */
  add(pending: PendingOffset): void {
    const { producerId, offset, sequence } = pending;
    const key = keyOf(offset);
    const replaced = this.#byPartition.get(key)?.get(producerId);
    if (replaced) this.delete(replaced);
    this.#byPartition.set(key, (this.#byPartition.get(key) ?? new Map()).set(producerId, pending));
    this.#byProducer.set(producerId, (this.#byProducer.get(producerId) ?? new Set<PendingOffset>()).add(pending));
    this.#nextSequence = Math.max(this.#nextSequence, sequence + 1);
  }

  /** Does nothing if it has been replaced. */
  delete(pending: PendingOffset): void {
    const { producerId, offset } = pending;
    const ofProducer = this.#byProducer.get(producerId);
    if (!ofProducer?.delete(pending)) return;
    if (ofProducer.size === 0) this.#byProducer.delete(producerId);
    const ofPartition = this.#byPartition.get(keyOf(offset));
    ofPartition?.delete(producerId);
    if (ofPartition?.size === 0) this.#byPartition.delete(keyOf(offset));
  }
}
