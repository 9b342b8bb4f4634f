// What every size is put through: build it up, rest, use it, crash, restart cleanly.
import { setTimeout as delay } from 'node:timers/promises';
import { format, type Note } from '../capacity/scenario.ts';
import type { Ending, HeadraceSubject } from '../capacity/subject.ts';
import { peakResidentBytes, residentBytes, untilQuiet } from '../meter.ts';
import { descriptorCount, fineCpuMs, ownBytes, peakOwnBytes } from './footprint.ts';
import type { GrowthFinding, RunOptions } from './scenario.ts';

const MIB = 1024 * 1024;
/** The default `--memory-budget`. A broker may own this much more than it did when it was empty. */
const BUDGET_MIB = 256;
const SHORT_REST_SHARE = 1 / 6;
const MAX_IDLE_CORE_PERCENT = 2;
/** Beyond one for each connection: the listeners, the journal, and a pool of 64 for ledger files. */
const MAX_OTHER_DESCRIPTORS = 128;
const MAX_RESTART_MS = 1000;
/** Ten times the data may take this much longer, which leaves room for noise and none for a scan. */
const MAX_RESTART_GROWTH = 2;

/** One way for a broker to be large. Each step finds the broker through the subject, whose ports change at a restart. */
export interface Population {
  /** How many connections `build` leaves open, where that is the point. */
  connections?: number;
  /** Set if it adds to what the broker does from time to time, so that the rest must last a whole period of that. */
  growsRoutines?: true;
  build(): Promise<void>;
  /** More traffic, after the rest. The crash follows at once, so that there is a journal to replay. */
  use(): Promise<void>;
  /** Has one more message acknowledged by what was built. */
  sendOne(): Promise<void>;
  /** Rejects unless all that was acknowledged so far is there. */
  check(): Promise<void>;
}

export async function measureLifeCycle(
  subject: HeadraceSubject,
  population: Population,
  note: Note<GrowthFinding>,
  { idleSeconds }: RunOptions,
): Promise<void> {
  const { pid } = subject.life;
  await untilQuiet(pid);
  const emptyBytes = ownBytes(pid);
  const gained = (title: string, bytes: number): GrowthFinding => ({
    title: `${title}: own memory gained, MiB`,
    value: (bytes - emptyBytes) / MIB,
    limit: BUDGET_MIB,
  });
  note({ title: 'Empty: resident memory, MiB', value: residentBytes(pid) / MIB });

  const peakBytes = await peakOwnBytes(pid, async () => {
    note(await timed('Building up', () => population.build()));
    note(await idleCpu(pid, population.growsRoutines ? idleSeconds : idleSeconds * SHORT_REST_SHARE));
    note({ title: 'Idle: resident memory, MiB', value: residentBytes(pid) / MIB });
    note(gained('Idle', ownBytes(pid)));
    const descriptors = descriptorCount(pid) - (population.connections ?? 0);
    const title = population.connections ? 'Idle: descriptors, beyond one a connection' : 'Idle: descriptors';
    note({ title, value: descriptors, limit: MAX_OTHER_DESCRIPTORS });
    await population.use();
  });
  note({ title: 'Peak: resident memory, MiB', value: peakResidentBytes(pid) / MIB });
  note(gained('Peak', peakBytes));

  // The crash comes first, since a clean stop would leave it no journal to replay.
  for (const ending of ['SIGKILL', 'SIGTERM'] as const) note(await restart(subject, ending, population));
  const checkAll = async (): Promise<void> => note(await timed('Reading all back', () => population.check()));
  note(gained('Reading all back: peak', await peakOwnBytes(subject.life.pid, checkAll)));
}

async function timed(title: string, work: () => Promise<void>): Promise<GrowthFinding> {
  const startMs = performance.now();
  await work();
  return { title: `${title}: time, s`, value: (performance.now() - startMs) / 1000 };
}

/** Includes the collections with which V8 gives memory back after a busy spell. */
async function idleCpu(pid: number, seconds: number): Promise<GrowthFinding> {
  await untilQuiet(pid);
  const beforeMs = fineCpuMs(pid);
  await delay(seconds * 1000);
  const percent = (100 * (fineCpuMs(pid) - beforeMs)) / (seconds * 1000);
  return { title: `Idle: CPU over ${format(seconds)} s, % of a core`, value: percent, limit: MAX_IDLE_CORE_PERCENT };
}

async function restart(subject: HeadraceSubject, ending: Ending, population: Population): Promise<GrowthFinding> {
  await subject.restart(ending);
  await population.sendOne();
  return {
    title: `After ${ending}: spawn to first acknowledgement, ms`,
    value: Date.now() - subject.life.spawnedAtMs,
    limit: MAX_RESTART_MS,
    maxGrowth: MAX_RESTART_GROWTH,
  };
}
