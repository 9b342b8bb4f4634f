import type { Topic } from '../../../broker/topics/topics.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Queue } from '../queues/queue.ts';
import type { QueueConsumer, QueueContents, QueueSizes } from '../queues/queue-contents.ts';
import { partitionsOf } from '../topics/link-store.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { integerOf } from '../wire/field-value.ts';
import { withHeaders } from '../wire/property-edits.ts';
import { STREAM_OFFSET } from './start-offset.ts';
import { checkStreamConsumer, StreamContents, unsupportedByStreams } from './stream-contents.ts';
import type { StreamSource } from './stream-reader.ts';

const STREAM_PARTITION = 'x-stream-partition';

/** A stream queue that is a view of a topic. A consumer reads every partition, or the one that it names. */
export class JoinedStream implements QueueContents {
  readonly #queue: Queue;
  readonly #topicName: string;
  readonly #changes = new SerialQueue();
  /** Each with the partition that it has named. */
  readonly #consumers = new Map<QueueConsumer, number | undefined>();
  #topicId: string | undefined;
  #partitions: StreamContents[] = [];
  #turn = 0;

  constructor(queue: Queue, topicName: string) {
    this.#queue = queue;
    this.#topicName = topicName;
  }

  get sources(): StreamSource[] {
    return this.#partitions.flatMap(({ sources }) => sources);
  }

  get readyCount(): number {
    return this.#partitions.reduce((sum, { readyCount }) => sum + readyCount, 0);
  }

  get unacknowledgedCount(): number {
    return this.#partitions.reduce((sum, { unacknowledgedCount }) => sum + unacknowledgedCount, 0);
  }

  async sizes(): Promise<QueueSizes> {
    const sizes = await Promise.all(this.#partitions.map((partition) => partition.sizes()));
    const total = (name: keyof QueueSizes): number => sizes.reduce((sum, each) => sum + each[name], 0);
    return { readyBytes: total('readyBytes'), unacknowledgedBytes: total('unacknowledgedBytes') };
  }

  /** Takes in added partitions. Offsets start again in a topic that is made anew, so a deletion cancels consumers. */
  followTopic(): Promise<void> {
    return this.#changes.run(async () => {
      const topic = this.#queue.home.joins.topics.find(this.#topicName);
      if (this.#topicId !== undefined && this.#topicId !== topic?.id) {
        for (const consumer of [...this.#consumers.keys()]) consumer.onQueueDeleted();
        await this.#stopPartitions();
        this.#partitions = [];
      }
      this.#topicId = topic?.id;
      if (!topic) return;
      for (const partition of partitionsOf(topic).slice(this.#partitions.length)) await this.#add(topic, partition);
    });
  }

  refresh(): Promise<unknown> | undefined {
    const refreshes = this.#partitions.flatMap((partition) => partition.refresh() ?? []);
    return refreshes.length > 0 ? Promise.all(refreshes) : undefined;
  }

  async append(): Promise<never> {
    throw new Error(`${this.#queue.description} has no log of its own`);
  }

  addConsumer(consumer: QueueConsumer): void {
    const { description } = this.#queue;
    checkStreamConsumer(consumer, description);
    const named = this.#partitionNamedBy(consumer);
    this.#consumers.set(consumer, named);
    try {
      for (const [partition, contents] of this.#partitions.entries()) {
        if ((named ?? partition) === partition) contents.addConsumer(consumer);
      }
    } catch (error) {
      this.removeConsumer(consumer);
      throw error;
    }
  }

  removeConsumer(consumer: QueueConsumer): void {
    this.#consumers.delete(consumer);
    for (const contents of this.#partitions) contents.removeConsumer(consumer);
  }

  isActive(): boolean {
    return true;
  }

  /** The partition that is woken first takes the credit, so they take turns at that. */
  dispatch(): void {
    const { length } = this.#partitions;
    const first = this.#turn++;
    for (let step = 0; step < length; step++) this.#partitions[(first + step) % length]?.dispatch();
  }

  async take(): Promise<never> {
    throw unsupportedByStreams('basic.get', this.#queue.description);
  }

  async purge(): Promise<never> {
    throw unsupportedByStreams('queue.purge', this.#queue.description);
  }

  /** A stream stores no outcomes. */
  async flush(): Promise<void> {}

  async stop(): Promise<void> {
    await this.#stopPartitions();
    // Once more, for a partition that was being added.
    await this.#changes.run(() => this.#stopPartitions());
  }

  async #stopPartitions(): Promise<void> {
    for (const consumer of this.#consumers.keys()) this.removeConsumer(consumer);
    await Promise.all(this.#partitions.map((partition) => partition.stop()));
  }

  #partitionNamedBy({ options: { arguments: given } }: QueueConsumer): number | undefined {
    const [named, offset] = [given.get(STREAM_PARTITION), given.get(STREAM_OFFSET)];
    const count = this.#partitions.length;
    const refusal = (problem: string): Error =>
      preconditionFailed(`invalid arg '${STREAM_PARTITION}' for ${this.#queue.description}: ${problem}`);
    if (!named) {
      const isNumber = offset !== undefined && offset.type !== 'T' && integerOf(offset) !== undefined;
      if (isNumber && count > 1) throw refusal(`an offset needs it, since the topic has ${count} partitions`);
      return undefined;
    }
    const partition = integerOf(named) ?? -1;
    if (partition < 0 || partition >= count) throw refusal(`the topic has ${count} partition(s)`);
    return partition;
  }

  async #add(topic: Topic, partition: number): Promise<void> {
    const { home, description } = this.#queue;
    const { subscriptions, messageClock: clock } = home.broker;
    const mapping = await home.joins.topics.mappingOf(topic);
    const header = new Map([[STREAM_PARTITION, { type: 'l', value: BigInt(partition) } as const]]);
    const contents = new StreamContents({
      description,
      clock,
      source: {
        log: await subscriptions.reach(topic, partition),
        openReader: (offset) => subscriptions.openReader(topic, partition, offset),
        contentOf: (record) => {
          const content = mapping.contentOf(record);
          if (this.#partitions.length === 1) return content;
          return { address: content.address, properties: withHeaders(content.properties, header), body: content.body };
        },
      },
    });
    this.#partitions.push(contents);
    for (const [consumer, named] of this.#consumers) if (named === undefined) contents.addConsumer(consumer, 0);
  }
}
