import { randomUUID } from 'node:crypto';
import kafkajs from 'kafkajs';
import { kafkaClient, withAdmin } from '../crash/kafka-clients.ts';
import { eventually } from '../support/eventually.ts';
import { INPUT, inputValue, OUTPUTS, PARTITIONS } from './pipeline.ts';

const LAST_VALUE = 'end';

export async function createTopics(address: string): Promise<void> {
  const topics = [INPUT, ...OUTPUTS].map((topic) => ({ topic, numPartitions: PARTITIONS.length }));
  await withAdmin(address, (admin) => admin.createTopics({ topics }));
}

async function send(address: string, topics: string[], valuesOf: (partition: number) => string[]): Promise<void> {
  const producer = kafkaClient(address).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  const messages = PARTITIONS.flatMap((partition) => valuesOf(partition).map((value) => ({ partition, value })));
  await producer.connect();
  await producer
    .sendBatch({ topicMessages: topics.map((topic) => ({ topic, messages })) })
    .finally(() => producer.disconnect());
}

/** Adds `count` records to each partition of the input, which has `firstOffset` so far. */
export function feed(address: string, firstOffset: number, count: number): Promise<void> {
  return send(address, [INPUT], (partition) =>
    Array.from({ length: count }, (_, index) => inputValue(partition, firstOffset + index)),
  );
}

/** Ends each output with a plain record. A transaction that was left open would keep `read_committed` from it. */
export function closeOutputs(address: string): Promise<void> {
  return send(address, OUTPUTS, () => [LAST_VALUE]);
}

/** What a consumer gets from the closed outputs, by topic and then by partition. */
export async function readOutputs(address: string, readUncommitted: boolean): Promise<Map<string, string[][]>> {
  const values = new Map(OUTPUTS.map((topic) => [topic, PARTITIONS.map((): string[] => [])]));
  const client = kafkaClient(address, { retry: { retries: 5 } });
  const consumer = client.consumer({ groupId: randomUUID(), readUncommitted, maxWaitTimeInMs: 50 });
  let unfinished = OUTPUTS.length * PARTITIONS.length;
  await consumer.connect();
  try {
    await consumer.subscribe({ topics: OUTPUTS, fromBeginning: true });
    await consumer.run({
      autoCommit: false,
      eachMessage: async ({ topic, partition, message }) => {
        if (`${message.value}` === LAST_VALUE) unfinished--;
        else values.get(topic)?.[partition].push(`${message.value}`);
      },
    });
    await eventually(() => unfinished === 0, 'the end of every output');
    return values;
  } finally {
    await consumer.disconnect();
  }
}
