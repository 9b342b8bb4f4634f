import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import type { Partitioner } from '../../../broker/topics/partitioners.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { Codec } from '../../../storage/records/batch.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import type { BrokerView } from '../../handler.ts';
import { Refused } from '../queues/destination.ts';
import { AmqpError } from '../wire/errors.ts';

export type Answer = (failure: Error | undefined) => void;

interface Item {
  readonly record: NewRecord;
  readonly mustSync: boolean;
  readonly answer: Answer;
}

/** Kafka's default of 1 MiB would refuse messages that the queue took before it joined. */
function maxBatchBytes({ config, settings }: Topic): number {
  return config.has('max.message.bytes') ? settings.maxMessageBytes : Number.POSITIVE_INFINITY;
}

/** Sorts records into partitions, and appends them by the topic's rules. One caller at a time. */
export class PartitionBatches {
  /** Of the records that were added and are not in the topic yet. */
  unstoredCount = 0;
  unstoredBytes = 0;
  readonly #broker: BrokerView;
  readonly #gathered = new Map<number, { readonly topic: Topic; readonly items: Item[] }>();
  readonly #appends = new Set<Promise<void>>();
  /** Records with no key stay together for a round, which keeps batches large. */
  #turn = 0;

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  add(topic: Topic, record: NewRecord, partitioner: Partitioner, mustSync: boolean, answer: Answer): void {
    const partition = record.key ? partitioner(record.key, topic.partitionCount) : this.#turn % topic.partitionCount;
    const group = this.#gathered.get(partition) ?? { topic, items: [] };
    this.#gathered.set(partition, group);
    group.items.push({ record, mustSync, answer });
    this.unstoredCount++;
    this.unstoredBytes += valueBytesOf(record);
  }

  /** Resolves once the logs have the records in order, which is before they are stored. */
  async send(): Promise<void> {
    const groups = [...this.#gathered];
    this.#gathered.clear();
    this.#turn++;
    await Promise.all(groups.map(([partition, { topic, items }]) => this.#send(topic, partition, items)));
  }

  async stored(): Promise<void> {
    await this.send();
    await Promise.all(this.#appends);
  }

  async #send(topic: Topic, partition: number, items: readonly Item[]): Promise<void> {
    const answer = this.#answerTo(items);
    try {
      const log = await this.#broker.topics.log(topic, partition);
      // Not `Refused`: it passes, so a delayed or forwarded message should be tried again.
      if (this.#broker.subscriptions.isOverLimit(topic, partition)) {
        throw new AmqpError('RESOURCE_ERROR', `a subscription to topic '${topic.name}' has reached the backlog limit`);
      }
      const { codec = Codec.none } = topic.settings;
      const plain = buildBatch(items.map(({ record }) => record));
      const batch = codec === Codec.none ? plain : await recompress(plain, codec);
      if (batch.length <= maxBatchBytes(topic)) {
        const durability = items.some(({ mustSync }) => mustSync) ? 'fsync' : undefined;
        this.#track(log.append(batch, durability), answer);
      } else if (items.length > 1) {
        const half = items.length >> 1;
        await this.#send(topic, partition, items.slice(0, half));
        await this.#send(topic, partition, items.slice(half));
      } else {
        throw new Refused(`the message is larger than max.message.bytes of topic '${topic.name}'`);
      }
    } catch (error) {
      answer(error as Error);
    }
  }

  #track(append: Promise<unknown>, answer: Answer): void {
    const ended = append.then(() => answer(undefined), answer).finally(() => this.#appends.delete(ended));
    this.#appends.add(ended);
  }

  #answerTo(items: readonly Item[]): Answer {
    const answers = items.map(({ answer }) => answer);
    const bytes = items.reduce((sum, { record }) => sum + valueBytesOf(record), 0);
    return (failure) => {
      this.unstoredCount -= answers.length;
      this.unstoredBytes -= bytes;
      for (const answer of answers) answer(failure);
    };
  }
}
