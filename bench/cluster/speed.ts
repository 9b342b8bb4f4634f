import { randomUUID } from 'node:crypto';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { connectRawPair } from '../load/amqp-clients.ts';
import { amqpFlow } from '../load/amqp-workloads.ts';
import { isServed } from '../load/kafka-topic.ts';
import { PacedFlow } from '../load/latency-flow.ts';
import { connectPacedKafka } from '../load/latency-kafka.ts';
import { amqpLatency, measurePaced, type PacedShape } from '../load/latency-workloads.ts';
import { measure } from '../meter.ts';
import { figure, table } from '../report.ts';
import { KIB, size } from '../rows/row.ts';
import { isWarm, type Run, type Sample, type Work, type Workload } from '../workload.ts';
import { prepareForLeaders, readBack } from './kafka-backlog.ts';
import { createTopic, leadersOf, sharesOf, withAdmin } from './kafka-leaders.ts';
import type { Subject } from './subjects.ts';

const PARTITIONS = 12;
const PACE: PacedShape = { messagesPerSecond: 2000, messageBytes: KIB };
/** Of one run. Bookies hold three copies, and give space back only minutes later. */
const MAX_BYTES = 256 * KIB * KIB;
const COLD_KAFKA = ' Its JVMs were still compiling, so its figures understate it: raise `--kafka-warm-up`.';

interface Row {
  name: string;
  /** Undefined where the subject cannot do this. */
  workloadFor(subject: Subject): Workload | undefined;
}

interface Figures extends Sample {
  storageMicrosecondsPerMessage: number;
}

/** By the row's name. */
export type Speeds = Map<string, Figures>;

async function onNewTopic(
  { kafka, replicationFactor }: Subject,
  numPartitions: number,
  use: (name: string, leaders: string[]) => Promise<Sample>,
): Promise<Sample> {
  const name = `bench-${randomUUID().slice(0, 8)}`;
  await createTopic(kafka, { topic: name, numPartitions, replicationFactor });
  const leaders = await leadersOf(kafka, name);
  for (const [endpoint, partitions] of sharesOf(leaders)) {
    await eventually(() => isServed({ endpoint, name, partitionCount: numPartitions }, partitions), 'the new topic');
  }
  const sample = await use(name, leaders);
  await withAdmin(kafka, (admin) => admin.deleteTopics({ topics: [name] }));
  return sample;
}

function kafkaProduce(messageBytes: number): Row {
  const workloadFor =
    (subject: Subject): Workload =>
    (run) =>
      onNewTopic(subject, PARTITIONS, async (name, leaders) => {
        const produce = prepareForLeaders(name, leaders, messageBytes);
        let receipts: Awaited<ReturnType<typeof produce>> = [];
        const sample = await run.measure(async () => {
          receipts = await produce(run.limits);
          return { messages: receipts.reduce((sum, { messages }) => sum + messages, 0) };
        });
        await readBack(name, leaders, receipts);
        return sample;
      });
  return { name: `Kafka produce, ${size(messageBytes)}, ${PARTITIONS} partitions`, workloadFor };
}

const kafkaLatency: Row = {
  name: 'Kafka',
  workloadFor: (subject) => (run) =>
    onNewTopic(subject, 1, (name, [endpoint]) => {
      const flow = new PacedFlow(PACE.messagesPerSecond, PACE.messageBytes);
      return measurePaced(
        run,
        flow,
        connectPacedKafka({ endpoint: endpoint as string, name, partitionCount: 1 }, flow),
      );
    }),
};

function amqpRows(title: string, workload: Workload): Row[] {
  return (['direct', 'relayed'] as const).map((way) => ({
    name: `${title}, ${way}`,
    workloadFor: ({ amqp }) => amqp && ((run) => workload({ ...run, endpoint: amqp[way] })),
  }));
}

const THROUGHPUT_ROWS = [
  kafkaProduce(100),
  kafkaProduce(KIB),
  ...amqpRows('AMQP flow, 1 KiB, 4 queues', amqpFlow({ messageBytes: KIB, queues: 4 }, connectRawPair)),
];
const LATENCY_ROWS = [kafkaLatency, ...amqpRows('AMQP', amqpLatency(PACE))];

/** Meters every process of the subject over one piece of work. */
async function measureAll({ brokerPids, storagePids }: Subject, work: () => Promise<Work>): Promise<Figures> {
  const done = Promise.resolve().then(work);
  const meter = (pids: readonly number[]): Promise<Sample[]> =>
    Promise.all(pids.map((pid) => measure(pid, () => done)));
  const [brokers, storage] = await Promise.all([meter(brokerPids), meter(storagePids)]);
  const cpuOf = (samples: Sample[]): number => samples.reduce((sum, one) => sum + one.cpuMicrosecondsPerMessage, 0);
  return {
    ...(brokers[0] as Sample),
    cpuMicrosecondsPerMessage: cpuOf(brokers),
    storageMicrosecondsPerMessage: cpuOf(storage),
    compilerCores: [...brokers, ...storage].reduce((sum, one) => sum + one.compilerCores, 0),
  };
}

async function runRow(subject: Subject, workload: Workload, seconds: number, signal: AbortSignal): Promise<Figures> {
  signal.throwIfAborted();
  const run: Run = {
    endpoint: subject.kafka[0] as string,
    endpoints: {},
    dataDir: '',
    declaration: {},
    limits: { seconds, maxBytes: MAX_BYTES },
    signal,
    measure: (work) => measureAll(subject, work),
  };
  return (await workload(run)) as Figures;
}

/** First runs the throughput rows, unmeasured, until `warmUpSeconds` have passed. */
export async function measureSpeeds(
  subject: Subject,
  { seconds, warmUpSeconds, signal }: { seconds: number; warmUpSeconds: number; signal: AbortSignal },
): Promise<Speeds> {
  const warmUps = THROUGHPUT_ROWS.flatMap((row) => row.workloadFor(subject) ?? []);
  const warmAtMs = performance.now() + warmUpSeconds * 1000;
  for (let turn = 0; performance.now() < warmAtMs; turn++) {
    await runRow(subject, warmUps[turn % warmUps.length] as Workload, seconds / 3, signal);
  }
  const speeds: Speeds = new Map();
  for (const { name, workloadFor } of [...THROUGHPUT_ROWS, ...LATENCY_ROWS]) {
    const workload = workloadFor(subject);
    if (workload) speeds.set(name, await runRow(subject, workload, seconds, signal));
  }
  return speeds;
}

export function speedTables(cluster: Speeds, single: Speeds, kafka: Speeds | undefined): string {
  const cells = (name: string, pick: (figures: Figures) => number | undefined): string[] => {
    const [ours = 0, ...others] = [cluster, single, kafka]
      .map((speeds) => speeds?.get(name))
      .map((one) => one && pick(one));
    return [
      figure(ours),
      ...others.map((theirs) => (theirs ? `${figure(theirs)} (${(ours / theirs).toFixed(2)}x)` : '')),
    ];
  };
  const subjects = ['Cluster', 'One node', 'Kafka'];
  const storageCpu = (name: string): string => figure(cluster.get(name)?.storageMicrosecondsPerMessage ?? 0);
  const isKafkaWarm = [...(kafka?.values() ?? [])].every(isWarm);
  return [
    table(
      ['Messages per second', ...subjects],
      THROUGHPUT_ROWS.map(({ name }) => [name, ...cells(name, (one) => one.messagesPerSecond)]),
    ),
    table(
      ["Brokers' CPU per message, µs", ...subjects, 'Bookies and ZooKeeper'],
      THROUGHPUT_ROWS.map(({ name }) => [
        name,
        ...cells(name, (one) => one.cpuMicrosecondsPerMessage),
        storageCpu(name),
      ]),
    ),
    table(
      [`Latency at ${figure(PACE.messagesPerSecond)} messages/s of ${size(PACE.messageBytes)}, ms`, ...subjects],
      LATENCY_ROWS.flatMap(({ name }) => [
        [`${name}, p50`, ...cells(name, (one) => one.latency?.p50Ms)],
        [`${name}, p99`, ...cells(name, (one) => one.latency?.p99Ms)],
      ]),
    ),
    "In brackets is the cluster's figure over that one. The cluster and the single node sync before they acknowledge.",
    ...(kafka ? [`Kafka keeps three replicas and does not sync.${isKafkaWarm ? '' : COLD_KAFKA}`] : []),
  ].join('\n\n');
}
