import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import { BacklogLimitError } from '../../../broker/topics/reached-log.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { Codec } from '../../../storage/records/batch.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { MAX_SLAB_BYTES, MIN_SLAB_BYTES, Slab } from '../../../storage/slab.ts';
import type { BrokerView } from '../../handler.ts';
import { Refused } from '../queues/destination.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Answer, Entry, WriteRound } from './write-round.ts';

/** The records of one round that go to one partition, and the publishes that they were made of. */
interface Group {
  readonly topic: Topic;
  readonly round: WriteRound;
  readonly records: NewRecord[];
  readonly entries: Entry[];
}

function partOf(group: Group, start: number, end?: number): Group {
  return { ...group, records: group.records.slice(start, end), entries: group.entries.slice(start, end) };
}

function inSlab(bytes: number): Buffer {
  const fits = bytes >= MIN_SLAB_BYTES && bytes <= MAX_SLAB_BYTES;
  return fits ? Slab.take(bytes).bytes.subarray(0, bytes) : Buffer.allocUnsafe(bytes);
}

/** Kafka's default of 1 MiB would refuse messages that the queue took before it joined. */
function maxBatchBytes({ config, settings }: Topic): number {
  return config.has('max.message.bytes') ? settings.maxMessageBytes : Number.POSITIVE_INFINITY;
}

/** Not `Refused`: it passes, so a delayed or forwarded message should be tried again. */
function overLimit(topic: Topic): AmqpError {
  return new AmqpError('RESOURCE_ERROR', `a subscription to topic '${topic.name}' has reached the backlog limit`);
}

/** Sorts records into partitions, and appends them by the topic's rules. One caller at a time. */
export class PartitionBatches {
  /** Of the records that were added and are not in the topic yet. */
  unstoredCount = 0;
  unstoredBytes = 0;
  readonly #broker: BrokerView;
  #gathered = new Map<number, Group>();
  readonly #appends = new Set<Promise<void>>();
  /** Records with no key stay together for a round, which keeps batches large. */
  #turn = 0;

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  /** A round's records must have been sent before those of the next are added. */
  add(topic: Topic, record: NewRecord, entry: Entry, round: WriteRound): void {
    const { partitionCount } = topic;
    const key = partitionCount > 1 ? record.key : null;
    const partition = key ? entry.settings.partitioner(key, partitionCount) : this.#turn % partitionCount;
    let group = this.#gathered.get(partition);
    if (!group) {
      group = { topic, round, records: [], entries: [] };
      this.#gathered.set(partition, group);
    }
    group.records.push(record);
    group.entries.push(entry);
    this.unstoredCount++;
    this.unstoredBytes += valueBytesOf(record);
  }

  /** Resolves once the logs have the records in order, which is before they are stored. */
  async send(): Promise<void> {
    const groups = [...this.#gathered];
    // A cleared map's old table keeps its entries and points to the next, so one promoted table would keep every message.
    this.#gathered = new Map();
    this.#turn++;
    await Promise.all(groups.map(([partition, group]) => this.#send(partition, group)));
  }

  async stored(): Promise<void> {
    await this.send();
    await Promise.all(this.#appends);
  }

  async #send(partition: number, group: Group): Promise<void> {
    const { topic, records, entries } = group;
    const answer = this.#answerTo(group);
    try {
      const log = await this.#broker.subscriptions.reach(topic, partition);
      if (this.#broker.subscriptions.isOverLimit(topic, partition)) throw overLimit(topic);
      const { codec = Codec.none } = topic.settings;
      const plain = buildBatch(records, codec === Codec.none ? inSlab : undefined);
      const batch = codec === Codec.none ? plain : await recompress(plain, codec);
      if (batch.length <= maxBatchBytes(topic)) {
        const durability = entries.some((entry) => entry.publication.mustSync) ? 'fsync' : undefined;
        this.#track(log.append(batch, durability, true), answer, Slab.under(plain));
      } else if (records.length > 1) {
        const half = records.length >> 1;
        await this.#send(partition, partOf(group, 0, half));
        await this.#send(partition, partOf(group, half));
      } else {
        throw new Refused(`the message is larger than max.message.bytes of topic '${topic.name}'`);
      }
    } catch (error) {
      answer(error as Error);
    }
  }

  #track(append: Promise<unknown>, answer: Answer, slab: Slab | undefined): void {
    const onStored = (): void => {
      slab?.release();
      answer(undefined);
    };
    const ended = append.then(onStored, answer).finally(() => this.#appends.delete(ended));
    this.#appends.add(ended);
  }

  #answerTo({ topic, records, entries, round }: Group): Answer {
    const answer = round.answerTo(entries);
    const count = records.length;
    let bytes = 0;
    for (const record of records) bytes += valueBytesOf(record);
    return (failure) => {
      this.unstoredCount -= count;
      this.unstoredBytes -= bytes;
      answer(failure instanceof BacklogLimitError ? overLimit(topic) : failure);
    };
  }
}
