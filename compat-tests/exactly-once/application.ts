// A consume-transform-produce application: application.ts BROKERS SEED. It runs until it is killed.
import { setTimeout as delay } from 'node:timers/promises';
import kafkajs, { type Cluster, type Producer, type Transaction } from 'kafkajs';
import { kafkaClient, withCluster } from '../crash/kafka-clients.ts';
import { seededRandom } from '../crash/random.ts';
import { ABORTED, committedOffsets, GROUP, INPUT, OUTPUTS, PARTITIONS, transform } from './pipeline.ts';

const MAX_RECORDS_PER_PARTITION = 4;
const TRANSACTIONS_PER_ABORT = 8;
const RETRY_DELAY_MS = 20;
/** A send is repeated until the broker is back, so that some transactions go on across its restart. */
const RETRY = { retries: 1000, initialRetryTime: RETRY_DELAY_MS, maxRetryTime: RETRY_DELAY_MS };

const [address, seed] = process.argv.slice(2);
const random = seededRandom(seed, 'application');

interface Share {
  partition: number;
  values: string[];
}

/** The application assigns itself the partitions, because a group would make each successor wait out a session. */
async function poll(cluster: Cluster, offsets: number[]): Promise<Share[]> {
  await cluster.addTargetTopic(INPUT);
  const byLeader = Object.entries(cluster.findLeaderForPartitions(INPUT, PARTITIONS));
  return (await Promise.all(byLeader.map(([nodeId, led]) => pollLeader(cluster, nodeId, led, offsets)))).flat();
}

async function pollLeader(cluster: Cluster, nodeId: string, led: number[], offsets: number[]): Promise<Share[]> {
  const broker = await cluster.findBroker({ nodeId });
  const partitions = led.map((partition) => ({
    partition,
    fetchOffset: String(offsets[partition]),
    maxBytes: 4096,
  }));
  const { responses } = await broker.fetch({ maxWaitTime: 100, topics: [{ topic: INPUT, partitions }] });
  const shares = responses[0].partitions.map(({ partition, messages }): Share => {
    const unseen = messages.filter(({ offset }) => Number(offset) >= offsets[partition]);
    return { partition, values: unseen.slice(0, 1 + random(MAX_RECORDS_PER_PARTITION)).map(({ value }) => `${value}`) };
  });
  return shares.filter(({ values }) => values.length > 0);
}

async function write(transaction: Transaction, shares: Share[], offsets: number[], doomed: boolean): Promise<void> {
  for (const topic of OUTPUTS) {
    // One partition in each call. kafkajs retries a call only on the brokers that have not answered it, so it drops the
    // records of a partition that has moved to one of the others, and reports success.
    for (const { partition, values } of shares) {
      const messages = values.map((value) => ({ partition, value: doomed ? ABORTED : transform(topic, value) }));
      const compression = random(2) === 0 ? kafkajs.CompressionTypes.GZIP : kafkajs.CompressionTypes.None;
      await transaction.send({ topic, messages, compression });
    }
  }
  const partitions = shares.map(({ partition, values }) => ({
    partition,
    offset: String(offsets[partition] + values.length),
  }));
  await transaction.sendOffsets({ consumerGroupId: GROUP, topics: [{ topic: INPUT, partitions }] });
}

/** Offsets are read inside each transaction, so that the broker alone decides what has been processed. */
async function processOrders(producer: Producer): Promise<never> {
  await producer.connect();
  for (;;) {
    // The first of these fences the previous producer and ends what it left open.
    const transaction = await producer.transaction();
    const { offsets, shares } = await withCluster(address, async (cluster) => {
      const offsets = await committedOffsets(cluster);
      let shares: Share[] = [];
      while (shares.length === 0) shares = await poll(cluster, offsets);
      return { offsets, shares };
    });
    const doomed = random(TRANSACTIONS_PER_ABORT) === 0;
    await write(transaction, shares, offsets, doomed);
    await (doomed ? transaction.abort() : transaction.commit());
  }
}

for (;;) {
  const producer = kafkaClient(address).producer({
    transactionalId: GROUP,
    maxInFlightRequests: 1,
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    retry: RETRY,
  });
  await processOrders(producer).catch((error) => console.log(`starting over after ${error}`));
  await producer.disconnect();
  await delay(RETRY_DELAY_MS);
}
