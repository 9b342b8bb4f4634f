import kafkajs from 'kafkajs';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { startKafkaBroker } from '../../../../protocols/kafka/test-support/kafka-broker.ts';
import { KafkaSession } from '../../../../protocols/kafka/test-support/kafka-fixture.ts';
import { Cluster } from '../client/cluster.ts';
import { commitOffsets } from '../client/groups.ts';
import { copyKafka } from '../copy-kafka.ts';

const EVERYTHING = { include: [], exclude: [] };

export const numbered = (from, to, prefix = 'v') => Array.from({ length: to - from }, (_, at) => prefix + (from + at));

function addressOf(endpoint) {
  const [host, port] = endpoint.split(':');
  return { host, port: Number(port) };
}

/** A cluster as its users see it, through kafkajs. */
export class Side {
  #clients = [];

  static async at(endpoint, clientOptions = {}) {
    const side = new Side();
    side.endpoint = endpoint;
    side.kafka = new kafkajs.Kafka({
      brokers: [endpoint],
      logLevel: kafkajs.logLevel.NOTHING,
      connectionTimeout: 10_000,
      retry: { initialRetryTime: 10, retries: 10 },
      ...clientOptions,
    });
    side.admin = await side.connected(side.kafka.admin());
    side.producer = await side.newProducer();
    return side;
  }

  async connected(client) {
    this.#clients.push(client);
    await client.connect();
    return client;
  }

  newProducer(options = {}) {
    const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
    return this.connected(this.kafka.producer({ createPartitioner, allowAutoTopicCreation: false, ...options }));
  }

  async session() {
    const session = await KafkaSession.connect(this.endpoint);
    this.#clients.push({ disconnect: () => session.client.close() });
    return session;
  }

  async close() {
    await Promise.all(this.#clients.splice(0).map((client) => client.disconnect()));
  }

  async create(topic, configs = {}, numPartitions = 1) {
    const configEntries = Object.entries(configs).map(([name, value]) => ({ name, value }));
    await this.admin.createTopics({ topics: [{ topic, numPartitions, configEntries }], waitForLeaders: false });
  }

  configure(name, configs) {
    const configEntries = Object.entries(configs).map(([name, value]) => ({ name, value }));
    return this.admin.alterConfigs({ resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries }] });
  }

  /** The topic's own. */
  async configs(name) {
    const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name }];
    const [{ configEntries }] = (await this.admin.describeConfigs({ resources, includeSynonyms: false })).resources;
    const own = configEntries.filter(({ configSource }) => configSource === kafkajs.ConfigSource.TOPIC_CONFIG);
    return Object.fromEntries(own.map(({ configName, configValue }) => [configName, configValue]));
  }

  /** Each item is a value, or a kafkajs message. */
  send(topic, items, { partition = 0, through = this.producer, ...options } = {}) {
    const messages = items.map((item) => ({ partition, ...(typeof item === 'string' ? { value: item } : item) }));
    return through.send({ topic, messages, ...options });
  }

  /** Without joining, so that the group stays empty. */
  async commit(groupId, topic, offset, { partition = 0, metadata = '' } = {}) {
    await withCluster(this.endpoint, (cluster) =>
      commitOffsets(cluster, groupId, [{ topic, partition, offset, metadata }]),
    );
  }

  async offsetOf(groupId, topic, partition = 0) {
    const [{ partitions }] = await this.admin.fetchOffsets({ groupId, topics: [topic] });
    return Number(partitions.find((each) => each.partition === partition).offset);
  }

  async trim(topic, offset, partition = 0) {
    // kafkajs looks for the leader only among topics that it has met.
    await this.admin.fetchTopicOffsets(topic);
    await this.admin.deleteTopicRecords({ topic, partitions: [{ partition, offset: String(offset) }] });
  }

  /** Joins the group, and commits nothing. Aborted records would show too. */
  async consume(groupId, topics) {
    const consumer = await this.connected(this.kafka.consumer({ groupId, maxWaitTimeInMs: 20, readUncommitted: true }));
    const messages = [];
    await consumer.subscribe({ topics, fromBeginning: true });
    const eachBatch = async ({ batch: { topic, partition, messages: some } }) => {
      for (const message of some) messages.push({ ...message, topic, partition });
    };
    await consumer.run({ autoCommit: false, eachBatch });
    return { consumer, messages };
  }

  /** All of a topic that has no gaps, by partition. */
  async valuesOf(topic) {
    const bounds = await this.admin.fetchTopicOffsets(topic);
    const count = bounds.reduce((sum, { low, high }) => sum + (high - low), 0);
    const { consumer, messages } = await this.consume(`reader-${Math.random()}`, [topic]);
    await eventually(() => messages.length >= count, `the ${count} records of ${topic}`);
    await consumer.disconnect();
    const values = bounds.map(() => []);
    for (const { partition, value } of messages) values[partition].push(String(value));
    return values;
  }
}

async function withCluster(endpoint, work) {
  const cluster = new Cluster('the test', { bootstrap: [addressOf(endpoint)] }, { retryMs: 30_000 });
  try {
    await cluster.refresh();
    return await work(cluster);
  } finally {
    cluster.close();
  }
}

function intercepted(cluster, around) {
  const connectionTo = cluster.connectionTo.bind(cluster);
  cluster.connectionTo = async (address) => {
    const connection = await connectionTo(address);
    return {
      supports: (api) => connection.supports(api),
      send: (api, request, newest) => around(api.name, request, () => connection.send(api, request, newest)),
    };
  };
  return cluster;
}

/** `around(api, request, send)` stands between this run and both clusters, to hold, lose or spoil a request. */
export function copyBetween(
  source,
  target,
  { around = (_api, _request, send) => send(), retryMs = 20_000, ...options } = {},
) {
  const clusterAt = (side, { endpoint }) =>
    intercepted(new Cluster(side, { bootstrap: [addressOf(endpoint)] }, { retryMs }), around);
  return copyKafka(clusterAt('the source', source), clusterAt('Headrace', target), {
    topics: EVERYTHING,
    groups: EVERYTHING,
    isDryRun: false,
    onProgress() {},
    onNote() {},
    ...options,
  });
}

/** Two brokers, each with a client. */
export async function copyRig(t, { source: sourceOptions = {}, target: targetOptions = {} } = {}) {
  const brokers = [await startKafkaBroker(sourceOptions), await startKafkaBroker(targetOptions)];
  const [source, target] = await Promise.all(brokers.map(({ endpoint }) => Side.at(endpoint)));
  t.teardown(async () => {
    await Promise.all([source.close(), target.close()]);
    await Promise.all(brokers.map((broker) => broker.stop()));
  });
  return { source, target, brokers, copy: (options) => copyBetween(source, target, options) };
}

export const isRecordWrite = (api, request) => api === 'Produce' && request.transactionalId === null;

/** Holds a run just before the first request that `isWanted` picks, as SIGSTOP would. */
export function holdAt(isWanted) {
  let [arrive, release] = [];
  const reached = new Promise((resolve) => (arrive = resolve));
  const released = new Promise((resolve) => (release = resolve));
  const around = async (api, request, send) => {
    if (isWanted(api, request)) {
      arrive();
      await released;
    }
    return send();
  };
  return { around, reached, release };
}
