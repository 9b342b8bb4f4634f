import { setTimeout as delay } from 'node:timers/promises';
import kafkajs, { type Admin } from 'kafkajs';
import { eventually } from '../../compat-tests/support/eventually.ts';
import type { Note } from '../capacity/scenario.ts';
import type { HeadraceSubject } from '../capacity/subject.ts';
import { readTopic } from '../load/kafka-consumer.ts';
import { prepareProducers } from '../load/kafka-producer.ts';
import type { Topic } from '../load/kafka-topic.ts';
import { describePaced, PacedFlow, type PacedResult } from '../load/latency-flow.ts';
import { connectPacedKafka } from '../load/latency-kafka.ts';
import { type PacedClients, runPaced } from '../load/latency-pacer.ts';
import { evictFromPageCache, requireColdRead } from '../load/page-cache.ts';
import { diskBytes, untilQuiet } from '../meter.ts';
import { LIVE_TRAFFIC } from '../rows/latency.ts';
import { summarise } from '../statistics.ts';
import type { Durability } from '../workload.ts';
import { KeyedLog, produceKeyedLog } from './disturbance-keyed-log.ts';
import { type Backlog, type BacklogReader, startBacklogReader } from './disturbance-reader.ts';
import type { GrowthFinding, GrowthScenario } from './scenario.ts';

const MIB = 1024 * 1024;
const ROUNDS = 3;
const LEAD_IN_SECONDS = 4;
const UNDISTURBED_MS = 3000;
/** A disturbance that takes longer fails the scenario, so starving it is no way to pass. */
const MAX_WINDOW_SECONDS = 25;
/** The store gives back the replaced ledgers' space within this time, which is part of what a compaction costs. */
const RECLAIM_MS = 1200;
const BACKLOG_PARTITIONS = 4;
const KEYED_SHARE_OF_SIZE = 1 / 4;
const MAX_P99_RATIO = 2;
/** The lag has the open ledger closed and compacted too. */
const COMPACT_NOW = { 'cleanup.policy': 'compact', 'max.compaction.lag.ms': '1' };

interface Stage {
  subject: HeadraceSubject;
  admin: Admin;
  reader: BacklogReader;
}

interface Live {
  flow: PacedFlow;
  clients: PacedClients;
}

/** Live traffic for as long as something else went on, and the rate of that. */
type Window = PacedResult & { megabytesPerSecond: number };

export function disturbance(durability: Durability): GrowthScenario {
  return {
    name: `disturbance-${durability}`,
    fullSize: 512,
    fullSizeOnly: true,
    title: `Live Kafka traffic beside a cold reader and a compaction, ${durability}`,
    sizeTitle: (size) => `${size} MiB read, ${size * KEYED_SHARE_OF_SIZE} MiB compacted`,
    settings: ['--durability', durability, '--retention-check-interval', '100ms', '--log-level', 'info'],
    run: async (subject, size, note) => {
      const reader = await startBacklogReader();
      const brokers = [subject.life.endpoints.kafka];
      const admin = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).admin();
      try {
        await admin.connect();
        await playRounds({ subject, admin, reader }, size * MIB, note);
      } finally {
        reader.stop();
        await admin.disconnect();
      }
    },
  };
}

/** Everything is written first and nothing is deleted, so that no window pays for the set-up of another. */
async function playRounds(stage: Stage, sizeBytes: number, note: Note<GrowthFinding>): Promise<void> {
  const keyedBytes = sizeBytes * KEYED_SHARE_OF_SIZE;
  const backlog = await fillBacklog(stage, sizeBytes);
  const keyedLog = new KeyedLog(keyedBytes);
  const keyedTopics: Topic[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const topic = await createTopic(stage, `keyed-${round}`, 1);
    await produceKeyedLog(topic, keyedLog);
    keyedTopics.push(topic);
  }
  const readBacklog = (): Promise<number> => readCold(stage, backlog, sizeBytes);
  await settle(stage);
  const loneReader = await readBacklog();

  const flow = new PacedFlow(LIVE_TRAFFIC.messagesPerSecond, LIVE_TRAFFIC.messageBytes);
  const live = { flow, clients: connectPacedKafka(await createTopic(stage, 'live', 1), flow) };
  await runPaced(flow, live.clients, LEAD_IN_SECONDS);
  const [alone, reading, compacting]: [Window[], Window[], Window[]] = [[], [], []];
  for (const topic of keyedTopics) {
    alone.push(await measureBeside(stage, live, 'alone', () => delay(UNDISTURBED_MS, 0)));
    reading.push(await measureBeside(stage, live, 'cold reader', readBacklog));
    compacting.push(await measureBeside(stage, live, 'compaction', () => compact(stage, topic, keyedBytes)));
  }
  await live.clients.close();
  for (const topic of keyedTopics) await readTopic(topic, keyedLog.expectCompacted());

  note({ title: 'Alone: live p99, ms', value: medianP99(alone) });
  noteDisturbed(note, 'Cold reader', reading, alone);
  note({ title: 'Cold reader: its rate with no live traffic, MB/s', value: loneReader });
  noteDisturbed(note, 'Compaction', compacting, alone);
}

function noteDisturbed(note: Note<GrowthFinding>, name: string, windows: Window[], alone: Window[]): void {
  const ratio = medianP99(windows) / medianP99(alone);
  const rate = summarise(windows.map(({ megabytesPerSecond }) => megabytesPerSecond)).median;
  note({ title: `${name}: live p99, ms`, value: medianP99(windows) });
  note({ title: `${name}: live p99 over that alone`, value: ratio, limit: MAX_P99_RATIO });
  note({ title: `${name}: its rate, MB/s`, value: rate });
}

function medianP99(windows: Window[]): number {
  return summarise(windows.map(({ latency }) => latency.p99Ms)).median;
}

/** The window opens as `disturb` starts and closes as it ends. */
async function measureBeside(stage: Stage, live: Live, name: string, disturb: () => Promise<number>): Promise<Window> {
  await settle(stage);
  let hasEnded = false;
  const paced = runPaced(live.flow, live.clients, MAX_WINDOW_SECONDS).then((result) => {
    if (!hasEnded) throw new Error(`The ${name} had not finished after ${MAX_WINDOW_SECONDS} s`);
    return result;
  });
  const disturbed = disturb().finally(() => {
    hasEnded = true;
    live.flow.cutShort(performance.now());
  });
  const [result, megabytesPerSecond] = await Promise.all([paced, disturbed]);
  console.error(`  ${name}, ${result.messages} messages: ${describePaced(result)}`);
  return { ...result, megabytesPerSecond };
}

async function settle({ subject }: Stage): Promise<void> {
  await untilQuiet(subject.life.pid);
  await evictFromPageCache(subject.dataDir);
}

async function createTopic({ subject, admin }: Stage, name: string, partitionCount: number): Promise<Topic> {
  await admin.createTopics({ topics: [{ topic: name, numPartitions: partitionCount }], waitForLeaders: false });
  return { endpoint: subject.life.endpoints.kafka, name, partitionCount };
}

async function fillBacklog(stage: Stage, maxBytes: number): Promise<Backlog> {
  const topic = await createTopic(stage, 'backlog', BACKLOG_PARTITIONS);
  const produce = prepareProducers(topic, LIVE_TRAFFIC.messageBytes);
  return { topic, messages: (await produce({ seconds: Number.POSITIVE_INFINITY, maxBytes })).messages };
}

async function megabytesPerSecondOf(bytes: number, work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return bytes / 1000 / (performance.now() - startMs);
}

async function readCold({ subject, reader }: Stage, backlog: Backlog, bytes: number): Promise<number> {
  const before = diskBytes(subject.life.pid).read;
  const rate = await megabytesPerSecondOf(bytes, () => reader.read(backlog));
  requireColdRead(diskBytes(subject.life.pid).read - before, bytes);
  return rate;
}

/** From the change of policy that allows it until the broker logs its end. */
async function compact({ subject, admin }: Stage, { name }: Topic, bytes: number): Promise<number> {
  const ended = (): number => subject.output().split('compacted a log').length;
  const endedBefore = ended();
  const configEntries = Object.entries(COMPACT_NOW).map(([name, value]) => ({ name, value }));
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries }];
  const rate = await megabytesPerSecondOf(bytes, async () => {
    await admin.alterConfigs({ validateOnly: false, resources });
    const patience = { intervalMs: 50, timeoutMs: MAX_WINDOW_SECONDS * 1000 };
    await eventually(() => ended() > endedBefore, 'the compaction to end', patience);
  });
  await delay(RECLAIM_MS);
  return rate;
}
