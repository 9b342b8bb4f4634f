import kafkajs, { type Kafka, type Message, type Producer } from 'kafkajs';
import { eventually } from '../../support/eventually.ts';

const { CompressionTypes, logLevel, Partitioners } = kafkajs;
const createPartitioner = Partitioners.DefaultPartitioner;
const LARGE_BYTES = 6 * 1024 * 1024;

/** Each has one partition. All but the last read as the numbers from 0 to 19, with the key `key-N` and the header `of`. */
const TOPICS: Record<string, Record<string, string>> = {
  'kafka-compressed': {},
  'kafka-transactional': {},
  'kafka-compacted': { 'cleanup.policy': 'compact', 'segment.ms': '50', 'min.cleanable.dirty.ratio': '0' },
  'kafka-large': { 'max.message.bytes': `${2 * LARGE_BYTES}` },
};

const connectTo = (address: string): Kafka => new kafkajs.Kafka({ brokers: [address], logLevel: logLevel.NOTHING });
const messageOf = (number: number, value = number): Message => ({
  key: `key-${number}`,
  value: `${value}`,
  headers: { of: `${value}` },
});
const tenFrom = (first: number): Message[] => Array.from({ length: 10 }, (_, index) => messageOf(first + index));

async function connected<T extends Pick<Producer, 'connect' | 'disconnect'>, R>(
  client: T,
  use: (client: T) => Promise<R>,
): Promise<R> {
  await client.connect();
  return use(client).finally(() => client.disconnect());
}

async function writeTransactions(producer: Producer): Promise<void> {
  for (const first of [100, 0, 200, 10, 300]) {
    const transaction = await producer.transaction();
    await transaction.send({ topic: 'kafka-transactional', messages: tenFrom(first) });
    await (first < 100 ? transaction.commit() : transaction.abort());
  }
}

export async function writeKafkaTopics(address: string): Promise<void> {
  const kafka = connectTo(address);
  const topics = Object.entries(TOPICS).map(([topic, config]) => ({
    topic,
    numPartitions: 1,
    configEntries: Object.entries(config).map(([name, value]) => ({ name, value })),
  }));
  await connected(kafka.admin(), (admin) => admin.createTopics({ topics }));
  await connected(kafka.producer({ createPartitioner, transactionalId: 'stage' }), writeTransactions);
  await connected(kafka.producer({ createPartitioner }), async (producer) => {
    const send = (topic: string, messages: Message[]): Promise<unknown> =>
      producer.send({ topic, messages, compression: CompressionTypes.GZIP });
    for (const first of [0, 10]) await send('kafka-compressed', tenFrom(first));
    // Compaction takes every other record of the first batch.
    await send(
      'kafka-compacted',
      tenFrom(0).flatMap((message, index) => [messageOf(10 + index, -1), message]),
    );
    await send('kafka-compacted', tenFrom(10));
    for (const value of [Buffer.alloc(LARGE_BYTES, 'v'), 'after']) await send('kafka-large', [{ value }]);
  });
  await eventually(async () => !(await readWithKafka(address, 'kafka-compacted')).includes('=-1'), 'compaction');
}

/** All that the topic holds, as `key=value:header` joined by commas, partition by partition. */
export async function readWithKafka(address: string, topic: string): Promise<string> {
  const kafka = connectTo(address);
  const ends = await connected(kafka.admin(), (admin) => admin.fetchTopicOffsets(topic));
  const unread = new Map(
    ends.filter(({ high }) => high !== '0').map(({ partition, high }) => [partition, Number(high)]),
  );
  const found: string[][] = ends.map(() => []);
  await connected(kafka.consumer({ groupId: crypto.randomUUID(), maxWaitTimeInMs: 100 }), async (consumer) => {
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({
      async eachMessage({ partition, message: { key, value, headers, offset } }) {
        found[partition]?.push(`${key}=${value}:${headers?.of}`);
        if (Number(offset) + 1 === unread.get(partition)) unread.delete(partition);
      },
    });
    await eventually(() => unread.size === 0, `the end of ${topic}`);
  });
  return found.flat().join();
}
