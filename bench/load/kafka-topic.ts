import { randomUUID } from 'node:crypto';
import kafkajs from 'kafkajs';
import { eventually } from '../../compat-tests/support/eventually.ts';
import type { Run } from '../workload.ts';
import { range } from './bytes.ts';
import { connectKafka, fetchRequest, MAX_FETCH_RESPONSE_BYTES, parseFetchResponse } from './kafka-wire.ts';

const CONNECTIONS = 4;
const ADMIN_TIMEOUT_MS = 30_000;

export interface Topic {
  endpoint: string;
  name: string;
  partitionCount: number;
}

/** Runs `use` on a new topic. After a failure the topic stays, since the broker is about to be thrown away. */
export async function withTopic<T>(
  { endpoint, declaration }: Pick<Run, 'endpoint' | 'declaration'>,
  partitionCount: number,
  use: (topic: Topic) => Promise<T>,
): Promise<T> {
  const topic = { endpoint, name: `bench-${randomUUID().slice(0, 8)}`, partitionCount };
  const configEntries = Object.entries(declaration.topicConfig ?? {}).map(([name, value]) => ({ name, value }));
  const admin = new kafkajs.Kafka({ brokers: [endpoint], logLevel: kafkajs.logLevel.NOTHING }).admin();
  try {
    await admin.connect();
    const topics = [{ topic: topic.name, numPartitions: partitionCount, replicationFactor: 1, configEntries }];
    // The client's own wait for leaders backs off, which would add its pauses to a broker's start time.
    await admin.createTopics({ topics, waitForLeaders: false, timeout: ADMIN_TIMEOUT_MS });
    await eventually(() => isServed(topic), 'the new topic to be served', { intervalMs: 5 });
    const result = await use(topic);
    await admin.deleteTopics({ topics: [topic.name], timeout: ADMIN_TIMEOUT_MS });
    return result;
  } finally {
    await admin.disconnect();
  }
}

export function isServed(
  { endpoint, name, partitionCount }: Topic,
  partitions = range(partitionCount),
): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const connection = connectKafka(endpoint, MAX_FETCH_RESPONSE_BYTES, (response) => {
      resolve(parseFetchResponse(response).every(({ errorCode }) => errorCode === 0));
      connection.destroy();
    });
    connection.failed.catch(reject);
    connection.write(fetchRequest(name, new Map(partitions.map((partition) => [partition, 0]))));
  });
}

/** Each reader's partitions. No two readers share one. */
export function readerShares({ partitionCount }: Topic): number[][] {
  const readers = Math.min(CONNECTIONS, partitionCount);
  return range(readers).map((reader) => range(partitionCount).filter((partition) => partition % readers === reader));
}

/** Each writer's partitions. Writers share only when there are too few to go round. */
export function writerShares(topic: Topic): number[][] {
  const shares = readerShares(topic);
  return range(CONNECTIONS).map((writer) => shares[writer % shares.length] ?? []);
}
