export interface PartitionId {
  /** An id and not a name, so that a topic that is created again does not inherit offsets. */
  readonly topicId: string;
  readonly partition: number;
}

/** In place of a log epoch, for an offset that is never clamped. */
export const NO_EPOCH = -1;
/** In place of an expiry time, for an offset that follows the broker's retention. */
export const NO_EXPIRY = -1;

export interface CommittedOffset extends PartitionId {
  readonly offset: number;
  /** As the client sent it. */
  readonly leaderEpoch: number;
  readonly metadata: string;
  /** The log's epoch at the commit, or `NO_EPOCH`. */
  readonly logEpoch: number;
  readonly committedAtMs: number;
  /** Set by old clients that choose their own retention, otherwise `NO_EXPIRY`. */
  readonly expiresAtMs: number;
}

/** One group's durable offsets. */
export class OffsetTable {
  readonly #byTopicId = new Map<string, Map<number, CommittedOffset>>();

  get isEmpty(): boolean {
    return this.#byTopicId.size === 0;
  }

  get size(): number {
    return [...this.#byTopicId.values()].reduce((sum, { size }) => sum + size, 0);
  }

  get({ topicId, partition }: PartitionId): CommittedOffset | undefined {
    return this.#byTopicId.get(topicId)?.get(partition);
  }

  topicIds(): string[] {
    return [...this.#byTopicId.keys()];
  }

  ofTopic(topicId: string): CommittedOffset[] {
    return [...(this.#byTopicId.get(topicId)?.values() ?? [])];
  }

  set(offset: CommittedOffset): void {
    const partitions = this.#byTopicId.get(offset.topicId) ?? new Map<number, CommittedOffset>();
    this.#byTopicId.set(offset.topicId, partitions.set(offset.partition, offset));
  }

  delete({ topicId, partition }: PartitionId): void {
    const partitions = this.#byTopicId.get(topicId);
    partitions?.delete(partition);
    if (partitions?.size === 0) this.#byTopicId.delete(topicId);
  }
}
