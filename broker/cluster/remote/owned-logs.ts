import { StorageError, type StorageErrorCode } from '../../../storage/errors.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import { type Ownership, partitionKey } from '../../ownership.ts';
import type { TopicRegistry } from '../../topics/topic-registry.ts';
import type { Topic } from '../../topics/topics.ts';
import { notOwner } from '../tenure.ts';
import type { Place } from './methods.ts';

/** What trying again will not mend. */
const LASTING: ReadonlySet<StorageErrorCode> = new Set(['OFFSET_OUT_OF_RANGE', 'CORRUPT', 'NEWER_FORMAT']);

/** The partitions of this broker, as other bundles' owners ask for them. */
export class OwnedLogs {
  readonly #topics: TopicRegistry;
  readonly #ownership: Ownership;

  constructor(topics: TopicRegistry, ownership: Ownership) {
    this.#topics = topics;
    this.#ownership = ownership;
  }

  /** Either broker may be behind on the topic, so only the caller's own news can tell it that the topic is gone. */
  async topicAt({ topicId, topicKey, partition }: Place): Promise<Topic> {
    const topics = this.#topics;
    if (partition >= (topics.getById(topicId)?.partitionCount ?? 0)) await topics.catchUp(topicKey);
    const topic = topics.getById(topicId);
    if (topic && partition < topic.partitionCount) return topic;
    throw new StorageError('UNAVAILABLE', `the owner knows no partition ${partition} of ${topicKey}`);
  }

  /** Fails with `NOT_OWNER` or `UNAVAILABLE` wherever the caller should try again, so `work` may fail only unchanged. */
  async use<Result>(place: Place, work: (log: SegmentedLog, topic: Topic) => Promise<Result>): Promise<Result> {
    const bundle = this.#ownership.bundleOf(partitionKey(place.topicId, place.partition));
    try {
      const topic = await this.topicAt(place);
      const log = await this.#topics.log(topic, place.partition);
      if (!this.#ownership.owns(bundle)) throw notOwner(bundle);
      return await work(log, topic);
    } catch (error) {
      if (!this.#ownership.owns(bundle)) throw notOwner(bundle);
      if (!(error instanceof StorageError) || LASTING.has(error.code)) throw error;
      throw new StorageError('UNAVAILABLE', error.message);
    }
  }
}
