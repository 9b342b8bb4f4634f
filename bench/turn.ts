import { statfs } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { runProgram } from '../compat-tests/support/programs.ts';
import type { RunningBroker } from './brokers.ts';
import { firstAmqpAcknowledgementMs } from './load/amqp-workloads.ts';
import { firstKafkaAcknowledgementMs } from './load/kafka-workloads.ts';
import { measure, residentBytes, untilQuiet } from './meter.ts';
import type { Settings } from './options.ts';
import type { Footprint, Outcome } from './results.ts';
import type { Row } from './rows.ts';
import type { Turn } from './schedule.ts';
import { isWarm, type Limits, longestSeconds, type Sample } from './workload.ts';

const FIRST_ACKNOWLEDGEMENT = { kafka: firstKafkaAcknowledgementMs, amqp: firstAmqpAcknowledgementMs };
const FIRST_MESSAGE_BYTES = 100;
const IDLE_MS = 1000;
/** What a run may take beyond its own length, for set-up and checks, before it counts as hung. */
const PATIENCE_SECONDS = 120;
/** A broker may hold a run's data twice, in a journal and in its final place, and with framing. */
const DISK_BYTES_PER_SENT_BYTE = 3;
const MIB = 1024 * 1024;

export interface Recorder {
  footprint(footprint: Footprint): void;
  outcome(row: Row, outcome: Outcome): void;
}

interface Stage {
  turn: Turn;
  running: RunningBroker;
  settings: Settings;
  interrupted: AbortSignal;
}

/**
 * Starts a broker, warms it up, runs the turn's rows until one fails and, whatever happens, stops it and removes its
 * data. A failure before the first row is recorded against every row. Only an interrupt rejects.
 */
export async function takeTurn(
  turn: Turn,
  settings: Settings,
  recorder: Recorder,
  interrupted: AbortSignal,
): Promise<void> {
  interrupted.throwIfAborted();
  let running: RunningBroker | undefined;
  let atStake = turn.rows;
  try {
    running = await turn.broker.start(turn.protocol, turn.durability);
    const stage = { turn, running, settings, interrupted };
    recorder.footprint(await bounded(stage, 'start', 0, () => measureFootprint(stage)));
    if (turn.rows.length > 0) await warmUp(stage);
    const jvmWarmUp = { leftMs: settings.maxJvmWarmUp * 1000 };
    for (const row of turn.rows) {
      atStake = [row];
      recorder.outcome(row, { sample: await runUntilWarm(stage, row, jvmWarmUp) });
    }
  } catch (error) {
    interrupted.throwIfAborted();
    console.error(error);
    for (const row of atStake) recorder.outcome(row, { failure: rootCause(error) });
  } finally {
    await running?.stop();
  }
}

function rootCause(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause === undefined ? (error.message.split('\n')[0] ?? '') : rootCause(error.cause);
}

async function measureFootprint({ turn, running }: Stage): Promise<Footprint> {
  const acknowledgedAtMs = await FIRST_ACKNOWLEDGEMENT[turn.protocol](running.endpoint, FIRST_MESSAGE_BYTES);
  await delay(IDLE_MS);
  return { startMs: acknowledgedAtMs - running.spawnedAtMs, idleResidentBytes: residentBytes(running.pid) };
}

async function warmUp(stage: Stage): Promise<void> {
  const { turn, settings } = stage;
  if (settings.warmUp === 0) return;
  const limits = { seconds: settings.warmUp / turn.warmUpRows.length, maxBytes: settings.maxMib * MIB };
  for (const row of turn.warmUpRows) await runRow(stage, row, limits, async () => {});
}

/**
 * How long a JVM needs depends on the machine, and each row takes it down new paths. So a run in which the compiler was
 * busy counts as more warm-up and is repeated, whatever its result was.
 */
async function runUntilWarm(stage: Stage, row: Row, allowance: { leftMs: number }): Promise<Sample> {
  const { seconds, maxSeconds, minMib, maxMib } = stage.settings;
  const limits = { seconds, maxBytes: maxMib * MIB, extension: { minBytes: minMib * MIB, maxSeconds } };
  for (;;) {
    const startedAtMs = performance.now();
    const sample = await runRow(stage, row, limits, settle);
    const tookMs = performance.now() - startedAtMs;
    showProgress(stage, row, sample, tookMs);
    if (isWarm(sample) || allowance.leftMs <= 0) return sample;
    allowance.leftMs -= tookMs;
  }
}

function runRow(
  stage: Stage,
  row: Row,
  limits: Limits,
  prepare: (running: RunningBroker) => Promise<void>,
): Promise<Sample> {
  const { turn, running } = stage;
  return bounded(stage, row.name, longestSeconds(limits), async (signal) => {
    await requireDiskSpace(running.dataDir, limits.maxBytes * DISK_BYTES_PER_SENT_BYTE);
    return row.workload({
      endpoint: running.endpoint,
      endpoints: running.endpoints ?? { [turn.protocol]: running.endpoint },
      dataDir: running.dataDir,
      declaration: turn.broker.declaration(row.durability),
      limits,
      signal,
      measure: async (work) => {
        await prepare(running);
        return measure(running.pid, work);
      },
    });
  });
}

/** Keeps a run from paying for the set-up, deletions and unwritten pages that came before it. */
async function settle({ pid, dataDir }: RunningBroker): Promise<void> {
  await untilQuiet(pid);
  await runProgram({ command: 'sync', args: ['--file-system', dataDir] });
}

async function requireDiskSpace(directory: string, neededBytes: number): Promise<void> {
  const { bavail, bsize } = await statfs(directory);
  if (bavail * bsize >= neededBytes) return;
  throw new Error(`${directory} has less than ${neededBytes / MIB} MiB free: lower --max-mib or set TMPDIR`);
}

/** Gives up on `work` at an interrupt or when it hangs. What is left of it fails once the broker is stopped. */
async function bounded<T>(
  { turn, running, interrupted }: Stage,
  name: string,
  seconds: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  interrupted.throwIfAborted();
  const ended = new AbortController();
  const allowedSeconds = seconds + PATIENCE_SECONDS;
  const giveUp = new Promise<never>((_, reject) => {
    const timer = setTimeout(() => reject(new Error(`No result in ${allowedSeconds} s`)), allowedSeconds * 1000);
    ended.signal.addEventListener('abort', () => clearTimeout(timer));
    interrupted.addEventListener('abort', () => reject(interrupted.reason), { signal: ended.signal });
  });
  try {
    return await Promise.race([work(ended.signal), giveUp]);
  } catch (cause) {
    throw new Error(`${turn.broker.title} failed at: ${name}\n${running.output?.() ?? ''}`, { cause });
  } finally {
    ended.abort();
  }
}

function showProgress({ turn, settings }: Stage, row: Row, sample: Sample, tookMs: number): void {
  const figures = [
    `${Math.round(sample.messagesPerSecond).toLocaleString('en-US')} messages/s`,
    `${sample.cpuMicrosecondsPerMessage.toFixed(2)} µs each`,
    ...(sample.latency ? [`p99 ${sample.latency.p99Ms.toFixed(2)} ms`] : []),
    `took ${(tookMs / 1000).toFixed(1)} s`,
  ].join(', ');
  const note = isWarm(sample)
    ? ''
    : ` (not warm: ${Math.round(sample.compilerCores * 100)}% of a core went to compiling)`;
  console.error(`[${turn.round}/${settings.runs}] ${turn.broker.title}: ${row.name}: ${figures}${note}`);
}
