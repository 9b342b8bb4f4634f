import { statfs } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { runProgram } from '../compat-tests/support/programs.ts';
import type { RunningBroker } from './brokers.ts';
import { firstAmqpAcknowledgementMs } from './load/amqp-workloads.ts';
import { firstKafkaAcknowledgementMs } from './load/kafka-workloads.ts';
import { measure, residentBytes, untilQuiet } from './meter.ts';
import type { Options } from './options.ts';
import type { Row } from './rows.ts';
import type { Turn } from './schedule.ts';
import { isWarm, type Sample } from './workload.ts';

const FIRST_ACKNOWLEDGEMENT = { kafka: firstKafkaAcknowledgementMs, amqp: firstAmqpAcknowledgementMs };
const FIRST_MESSAGE_BYTES = 100;
const IDLE_MS = 1000;
/** What a run may take beyond its own length, for set-up and checks, before it counts as hung. */
const PATIENCE_SECONDS = 120;
/** A broker may hold a run's data twice, in a journal and in its final place, and with framing. */
const DISK_BYTES_PER_SENT_BYTE = 3;
const MIB = 1024 * 1024;

export interface TurnResult {
  turn: Turn;
  startMs: number;
  idleResidentBytes: number;
  samples: Map<Row, Sample>;
}

interface Stage {
  turn: Turn;
  running: RunningBroker;
  options: Options;
  interrupted: AbortSignal;
}

/** Starts a broker, warms it up, runs the turn's rows and, whatever happens, stops it and removes its data. */
export async function takeTurn(turn: Turn, options: Options, interrupted: AbortSignal): Promise<TurnResult> {
  interrupted.throwIfAborted();
  const running = await turn.broker.start(turn.protocol, turn.durability);
  const stage = { turn, running, options, interrupted };
  try {
    const footprint = await bounded(stage, 'start', 0, () => measureFootprint(stage));
    await warmUp(stage);
    return { turn, ...footprint, samples: await runRows(stage) };
  } finally {
    await running.stop();
  }
}

async function measureFootprint({ turn, running }: Stage): Promise<{ startMs: number; idleResidentBytes: number }> {
  const acknowledgedAtMs = await FIRST_ACKNOWLEDGEMENT[turn.protocol](running.endpoint, FIRST_MESSAGE_BYTES);
  await delay(IDLE_MS);
  return { startMs: acknowledgedAtMs - running.spawnedAtMs, idleResidentBytes: residentBytes(running.pid) };
}

async function warmUp(stage: Stage): Promise<void> {
  const { turn, options } = stage;
  if (options.warmUp === 0) return;
  for (const row of turn.warmUpRows) await runRow(stage, row, options.warmUp / turn.warmUpRows.length);
}

/**
 * How long a JVM needs depends on the machine, and each row takes it down new paths. So a run in which the compiler was
 * busy counts as more warm-up and is repeated, whatever its result was.
 */
async function runRows(stage: Stage): Promise<Map<Row, Sample>> {
  const samples = new Map<Row, Sample>();
  let warmUpLeftMs = stage.options.maxJvmWarmUp * 1000;
  for (const row of stage.turn.rows) {
    while (!samples.has(row)) {
      const startedAtMs = performance.now();
      const sample = await runRow(stage, row, stage.options.seconds);
      showProgress(stage, row, sample);
      if (isWarm(sample) || warmUpLeftMs <= 0) samples.set(row, sample);
      else warmUpLeftMs -= performance.now() - startedAtMs;
    }
  }
  return samples;
}

function runRow(stage: Stage, row: Row, seconds: number): Promise<Sample> {
  const { turn, running, options } = stage;
  const limits = { seconds, maxBytes: options.maxMib * MIB };
  return bounded(stage, row.name, seconds, async (signal) => {
    await requireDiskSpace(running.dataDir, limits.maxBytes * DISK_BYTES_PER_SENT_BYTE);
    return row.workload({
      endpoint: running.endpoint,
      endpoints: running.endpoints ?? { [turn.protocol]: running.endpoint },
      dataDir: running.dataDir,
      declaration: turn.broker.declaration(row.durability),
      limits,
      signal,
      measure: async (work) => {
        await settle(running);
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

function showProgress({ turn, options }: Stage, row: Row, sample: Sample): void {
  const rate = Math.round(sample.messagesPerSecond).toLocaleString('en-US');
  const figures = `${rate} messages/s, ${sample.cpuMicrosecondsPerMessage.toFixed(2)} µs each`;
  const note = isWarm(sample) ? '' : ` (not warm: ${Math.round(sample.compilerShare * 100)}% went to compiling)`;
  console.error(`[${turn.round}/${options.runs}] ${turn.broker.title}: ${row.name}: ${figures}${note}`);
}
