import { firstReply } from '../../compat-tests/peers/loopback.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { range } from '../load/bytes.ts';
import { connectKafka, parseProduceResponse, produceRequest, randomBatch } from '../load/kafka-wire.ts';
import { cpuSeconds } from '../meter.ts';
import { figure, table } from '../report.ts';
import { KIB } from '../rows/row.ts';
import { createTopic, leadersOf, sharesOf } from './kafka-leaders.ts';
import { type Cluster, type ClusterOptions, withCluster } from './subjects.ts';

const IDLE_MS = 3000;
const ROLLS = 100;
const MAX_RESPONSE_BYTES = KIB * KIB;
/** Larger than the smallest `segment.bytes`, so that each fills a ledger. */
const BATCH = randomBatch(2 * KIB, 1);

interface Usage {
  requests: number;
  transactions: number;
  nodes: number;
  cpuMs: number;
  elapsedMs: number;
}

export type Costs = [what: string, each: Usage][];

const combine = (pick: (key: keyof Usage) => number): Usage => ({
  requests: pick('requests'),
  transactions: pick('transactions'),
  nodes: pick('nodes'),
  cpuMs: pick('cpuMs'),
  elapsedMs: pick('elapsedMs'),
});

/** What ZooKeeper has done so far, by its own count. */
async function usageOf({ port, pid }: { port: number; pid: number }): Promise<Usage> {
  const report = `${await firstReply(port, Buffer.from('srvr'))}`;
  const field = (name: string): number => {
    const text = new RegExp(`^${name}: (\\S+)`, 'm').exec(report)?.[1];
    if (text === undefined) throw new Error(`ZooKeeper's report has no ${name}: ${report}`);
    return Number(text);
  };
  const [requests, transactions, nodes] = [field('Received'), field('Zxid'), field('Node count')];
  return { requests, transactions, nodes, cpuMs: cpuSeconds(pid) * 1000, elapsedMs: performance.now() };
}

/** Sends a batch to each partition in one request. */
function produce(endpoint: string, topic: string, partitions: number[]): Promise<void> {
  return new Promise((resolve, reject) => {
    const connection = connectKafka(endpoint, MAX_RESPONSE_BYTES, (response) => {
      const refused = parseProduceResponse(response).find(({ errorCode }) => errorCode !== 0);
      if (refused) throw new Error(`Produce to partition ${refused.partition} failed with code ${refused.errorCode}`);
      resolve();
      connection.destroy();
    });
    connection.failed.catch(reject);
    connection.write(
      produceRequest(
        0,
        topic,
        partitions.map((partition) => ({ partition, batch: BATCH })),
      ),
    );
  });
}

async function produceToAll(topic: string, leaders: string[], isWanted: (partition: number) => boolean): Promise<void> {
  await Promise.all(sharesOf(leaders).map(([endpoint, share]) => produce(endpoint, topic, share.filter(isWanted))));
}

async function countLedgers({ inspector }: Cluster): Promise<number> {
  return [...(await inspector.ledgersByLog()).values()].flat().length;
}

/** Each figure is net of the heartbeats that the same time would have seen anyway. */
export function measureZooKeeperCosts(options: ClusterOptions, logCount: number): Promise<Costs> {
  const { zooKeeper } = options.storage;
  const during = async (work: () => Promise<unknown>): Promise<Usage> => {
    const before = await usageOf(zooKeeper);
    await work();
    const after = await usageOf(zooKeeper);
    return combine((key) => after[key] - before[key]);
  };
  return withCluster(options, async (cluster) => {
    const [victim, ...survivors] = cluster.brokers as [Cluster['brokers'][0], ...Cluster['brokers']];
    const kafka = survivors.map((broker) => broker.kafka);
    const idle = await during(() => new Promise((resolve) => setTimeout(resolve, IDLE_MS)));
    const each = (usage: Usage, count: number): Usage => {
      const heartbeats = (idle.requests * usage.elapsedMs) / idle.elapsedMs;
      return combine((key) => (usage[key] - (key === 'requests' ? heartbeats : 0)) / count);
    };

    const configEntries = [{ name: 'segment.bytes', value: `${KIB}` }];
    await createTopic(kafka, { topic: 'rolled', numPartitions: 1, configEntries });
    const [roller] = (await leadersOf(kafka, 'rolled')) as [string];
    await produce(roller, 'rolled', [0]);
    const ledgersBefore = await countLedgers(cluster);
    const rolling = await during(async () => {
      for (const _ of range(ROLLS)) await produce(roller, 'rolled', [0]);
    });
    const rolls = (await countLedgers(cluster)) - ledgersBefore;

    await createTopic(kafka, { topic: 'wide', numPartitions: logCount });
    const leaders = await leadersOf(kafka, 'wide');
    const creating = await during(() => produceToAll('wide', leaders, () => true));

    await victim.kill();
    const hasMoved = async (): Promise<string[] | false> => {
      const found = await leadersOf(kafka, 'wide');
      return !found.includes(victim.kafka) && found;
    };
    let successors: string[] = [];
    const claiming = await during(async () => {
      successors = await eventually<string[]>(hasMoved, 'new leaders', { intervalMs: 200 });
    });
    const wasVictims = (partition: number): boolean => leaders[partition] === victim.kafka;
    const recovering = await during(() => produceToAll('wide', successors, wasVictims));
    const movedCount = range(logCount).filter(wasVictims).length;

    return [
      ['A second of three idle brokers and four bookies', combine((key) => (idle[key] * 1000) / idle.elapsedMs)],
      [`A ledger rolled, with one write (${rolls}, in turn)`, each(rolling, rolls)],
      [`A log's first write (${logCount} at once)`, each(creating, logCount)],
      ["A dead broker's bundles claimed, from its death", each(claiming, 1)],
      [`A log taken over, with one write (${movedCount} at once)`, each(recovering, movedCount)],
    ];
  });
}

export function costTable(costs: Costs): string {
  const head = ['ZooKeeper', 'Requests', 'Transactions', 'Nodes added', 'Its CPU, ms', 'Elapsed, ms'];
  return table(
    head,
    costs.map(([what, usage]) => [what, ...Object.values(usage).map(figure)]),
  );
}
