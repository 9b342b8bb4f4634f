import { catchUpAll } from '../../../broker/topics/reached-log.ts';
import type { StartPosition } from '../../../broker/topics/topic-subscriptions.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { QueueContext } from '../queues/queue-context.ts';
import type { HostTopics } from './host-topics.ts';
import { identityOf, partitionsOf, type StoredLink } from './link-store.ts';
import { TopicLane } from './topic-lane.ts';

/** A queue's place in each partition of one topic: a durable subscription, or for a transient queue a mere reader. */
export class TopicLink {
  stored: StoredLink;
  /** By partition. */
  lanes: readonly TopicLane[] = [];
  readonly #queue: QueueContext;
  readonly #topics: HostTopics;
  readonly #onChange: (link: TopicLink) => void;

  constructor(stored: StoredLink, queue: QueueContext, topics: HostTopics, onChange: (link: TopicLink) => void) {
    this.stored = stored;
    this.#queue = queue;
    this.#topics = topics;
    this.#onChange = onChange;
  }

  get topic(): Topic | undefined {
    const { left, topic } = this.stored;
    return left ? this.#topics.broker.topics.getById(left.topicId) : this.#topics.find(topic);
  }

  /** Whether the queue has left, and has nothing more to take from the topic. */
  get isSpent(): boolean {
    return this.stored.left !== undefined && this.lanes.every((lane) => lane.isSpent);
  }

  /** Opens the partitions that are not open. `start` is for those that the queue has not read before. */
  async open(start: StartPosition): Promise<void> {
    const { topic } = this;
    const partitions = topic ? partitionsOf(topic).slice(0, this.stored.left?.ends.length) : [];
    const openings = partitions.map((partition) => {
      const lane = this.lanes[partition];
      return lane?.backlog.closed === false ? lane : this.#openLane(topic as Topic, partition, start);
    });
    const outcomes = await Promise.allSettled(openings);
    const lanes = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    const failed = outcomes.find((outcome) => outcome.status === 'rejected');
    if (!failed) {
      this.lanes = lanes;
      return;
    }
    for (const lane of lanes) if (!this.lanes.includes(lane)) lane.backlog.close();
    if (this.topic?.id === topic?.id) throw failed.reason;
    // The topic was deleted meanwhile.
    await this.open('earliest');
  }

  catchUp(): Promise<unknown> | undefined {
    return catchUpAll(this.lanes.map(({ log }) => log));
  }

  /** From here the lanes end where their partitions now do. The link has to be stored again. */
  leave(): void {
    const ends = this.lanes.map(({ log }) => log.endOffset);
    this.stored = { ...this.stored, left: { topicId: this.topic?.id ?? '', ends } };
    for (const lane of this.lanes) lane.stopAt(lane.log.endOffset);
  }

  close(): void {
    for (const { backlog } of this.lanes) backlog.close();
  }

  async erase(): Promise<void> {
    this.close();
    const { topic, stored } = this;
    if (!topic || !this.#queue.identity.durable) return;
    const { subscriptions } = this.#topics.broker;
    await Promise.all(
      partitionsOf(topic).map((partition) => subscriptions.delete(topic, partition, identityOf(stored))),
    );
  }

  async #openLane(topic: Topic, partition: number, start: StartPosition): Promise<TopicLane> {
    const { subscriptions } = this.#topics.broker;
    const mapping = await this.#topics.mappingOf(topic);
    const log = await subscriptions.reach(topic, partition);
    const backlog = this.#queue.identity.durable
      ? await subscriptions.open(topic, partition, identityOf(this.stored), start)
      : await subscriptions.openReader(topic, partition, start);
    const onChange = (): void => this.#onChange(this);
    const openReader = (offset: number) => subscriptions.openReader(topic, partition, offset);
    const lane = new TopicLane({ queue: this.#queue, backlog, log, mapping, openReader, onSpent: onChange });
    const end = this.stored.left?.ends[partition];
    // A power cut can have taken an unsynced tail.
    if (end !== undefined) lane.stopAt(Math.min(end, log.endOffset));
    backlog.watch(onChange);
    return lane;
  }
}
