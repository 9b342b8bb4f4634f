import kafkajs, { type Admin, type ITopicConfig } from 'kafkajs';
import { eventually } from '../../compat-tests/support/eventually.ts';

const ADMIN_TIMEOUT_MS = 30_000;

export async function withAdmin<T>(brokers: readonly string[], use: (admin: Admin) => Promise<T>): Promise<T> {
  const admin = new kafkajs.Kafka({ brokers: [...brokers], logLevel: kafkajs.logLevel.NOTHING }).admin();
  try {
    await admin.connect();
    return await use(admin);
  } finally {
    await admin.disconnect();
  }
}

export async function createTopic(brokers: readonly string[], topic: ITopicConfig): Promise<void> {
  await withAdmin(brokers, (admin) =>
    admin.createTopics({ topics: [topic], waitForLeaders: false, timeout: ADMIN_TIMEOUT_MS }),
  );
}

/** Each partition's leader as `host:port`, once all have one. */
export function leadersOf(brokers: readonly string[], topic: string): Promise<string[]> {
  const look = async (admin: Admin): Promise<string[] | false> => {
    const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
    const { brokers: nodes } = await admin.describeCluster();
    const partitions = topics[0]?.partitions.toSorted((a, b) => a.partitionId - b.partitionId) ?? [];
    const leaders = partitions.flatMap(({ leader }) => nodes.filter(({ nodeId }) => nodeId === leader));
    return (
      leaders.length > 0 && leaders.length === partitions.length && leaders.map(({ host, port }) => `${host}:${port}`)
    );
  };
  // A broker may not have heard of a new topic yet.
  return eventually<string[]>(() => withAdmin(brokers, look).catch(() => false), `the leaders of ${topic}`, {
    intervalMs: 100,
  });
}

/** The partitions of each leader. */
export function sharesOf(leaders: readonly string[]): [endpoint: string, partitions: number[]][] {
  const partitions = [...leaders.keys()];
  return [...new Set(leaders)].map((endpoint) => [endpoint, partitions.filter((index) => leaders[index] === endpoint)]);
}
