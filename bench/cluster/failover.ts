import { randomBytes } from 'node:crypto';
import { addressesOf } from '../../compat-tests/cluster/faults/broker-slot.ts';
import { createTopics, startWorkloads, type WorkloadName } from '../../compat-tests/cluster/faults/workloads/all.ts';
import { withSession } from '../../compat-tests/crash/amqp-clients.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { table } from '../report.ts';
import { KIB } from '../rows/row.ts';
import { Gaps } from './gaps.ts';
import { fillTopic } from './kafka-backlog.ts';
import { leadersOf } from './kafka-leaders.ts';
import { type Cluster, type ClusterOptions, withCluster } from './subjects.ts';

const GRACEFUL_TARGET_MS = 2000;
const TAKEOVER_TARGET_MS = 3000;
/** Streams must flow this long after an event, so that what was already on its way is not taken for recovery. */
const SETTLE_MS = 1000;
const PATIENCE_MS = 30_000;
/** Holds the queue's consumer to under 1,000 messages a second. */
const PREFETCH = 20;
const CONFIRM_WINDOW = 1000;

const CLIENTS = {
  kafka: 'Kafka',
  transactions: 'Kafka transactions',
  queue: 'AMQP',
  joined: 'AMQP joined queue',
  native: 'Native',
} satisfies Record<WorkloadName, string>;
const NAMES = Object.keys(CLIENTS) as WorkloadName[];

export interface Failover {
  event: string;
  backlogMib: number;
  targetMs: number | undefined;
  /** In the order of `NAMES`. */
  gapsMs: [acknowledgements: number, deliveries: number][];
}

/** The queue's consumer is slow, and so still has most of this ahead of it at the end. */
function fillQueue(url: string, queue: string, bytes: number): Promise<void> {
  const body = Buffer.from(randomBytes(KIB / 2).toString('hex'));
  return withSession(url, async ({ connection, watch }) => {
    const channel = watch(await connection.createConfirmChannel());
    await channel.assertQueue(queue, { durable: true });
    for (let count = 1; count * KIB <= bytes; count++) {
      channel.sendToQueue(queue, body, { persistent: true });
      if (count % CONFIRM_WINDOW === 0) await channel.waitForConfirms();
    }
    await channel.waitForConfirms();
  });
}

async function fill({ brokers, amqpOwner }: Cluster, bytes: number): Promise<void> {
  const kafka = brokers.map((broker) => broker.kafka);
  for (const name of ['kafka', 'joined', 'native']) await fillTopic(name, await leadersOf(kafka, name), bytes);
  await fillQueue((await amqpOwner()).amqp, 'queue', bytes);
}

/** The victim is always the broker that serves the virtual host, and it leads a third of the partitions too. */
export function measureFailovers(
  options: ClusterOptions,
  backlogMib: number,
  signal: AbortSignal,
): Promise<Failover[]> {
  return withCluster(options, async (cluster) => {
    await createTopics(
      cluster.brokers.map(({ kafka }) => kafka),
      NAMES,
    );
    if (backlogMib > 0) await fill(cluster, backlogMib * KIB * KIB);
    const gaps = new Gaps();
    const workloads = await startWorkloads(NAMES, {
      ...addressesOf(cluster.brokers),
      start: 'latest',
      prefetch: PREFETCH,
      seed: 1,
      record: (operation) => gaps.observe(operation, performance.now()),
    });
    const untilFlowing = async (): Promise<void> => {
      const sinceMs = performance.now() + SETTLE_MS;
      const isOver = (): boolean => signal.aborted || gaps.isFlowing(NAMES, sinceMs);
      await Promise.race([eventually(isOver, 'every stream to flow', { timeoutMs: PATIENCE_MS }), workloads.failed]);
      signal.throwIfAborted();
    };
    const time = async (event: string, targetMs: number | undefined, act: () => Promise<void>): Promise<Failover> => {
      gaps.reset();
      await act();
      await untilFlowing();
      const nowMs = performance.now();
      const gapsOf = (name: string): [number, number] => [
        gaps.longestMs(name, 'acknowledgements', nowMs),
        gaps.longestMs(name, 'deliveries', nowMs),
      ];
      return { event, backlogMib, targetMs, gapsMs: NAMES.map(gapsOf) };
    };
    try {
      await untilFlowing();
      const failovers = [await time('Nothing', undefined, async () => {})];
      let victim = await cluster.amqpOwner();
      failovers.push(await time('SIGTERM', GRACEFUL_TARGET_MS, () => victim.stop()));
      failovers.push(await time('A broker joins', undefined, () => victim.start()));
      victim = await cluster.amqpOwner();
      failovers.push(await time('`kill -9`', options.sessionTimeoutMs + TAKEOVER_TARGET_MS, () => victim.kill()));
      return failovers;
    } finally {
      await workloads.abandon();
    }
  });
}

export function isMiss({ targetMs = Number.POSITIVE_INFINITY, gapsMs }: Failover): boolean {
  return gapsMs.flat().some((gapMs) => gapMs > targetMs);
}

export function failoverTable(failovers: Failover[]): string {
  const seconds = (ms: number): string => (ms / 1000).toFixed(1);
  const rows = failovers.map((failover) => [
    failover.event,
    failover.backlogMib > 0 ? `${failover.backlogMib} MiB` : 'none',
    ...failover.gapsMs.map((pair) => pair.map(seconds).join(' / ')),
    failover.targetMs === undefined ? '' : `${seconds(failover.targetMs)}: ${isMiss(failover) ? 'MISSED' : 'met'}`,
  ]);
  return table(
    ['Longest gap in acknowledgements / deliveries, s', 'Backlog of each', ...Object.values(CLIENTS), 'Target'],
    rows,
  );
}
