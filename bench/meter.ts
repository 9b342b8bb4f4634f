// What a process costs, read from Linux's /proc so that every broker is measured in the same way, from outside.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Sample, Work } from './workload.ts';

/** USER_HZ, which is 100 on every architecture that Node runs on. */
const TICKS_PER_SECOND = 100;
const QUIET_WINDOW_MS = 100;
const QUIET_TICKS = 1;
const MAX_QUIET_WAIT_MS = 2000;
/** The kernel cuts a thread's name to 15 characters. */
const JVM_COMPILER_THREAD = /\(C[12] CompilerThre\)/;
const JVM_COLLECTOR_THREAD = /\((GC Thread|G1 )/;

/** User time, system time, and the same for children that have been waited for. */
function statTicks(stat: string): number[] {
  // The command's name may hold spaces, so fields are counted from its end.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields.slice(11, 15).map(Number);
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function cpuTicks(pid: number): number {
  return sum(statTicks(readFileSync(`/proc/${pid}/stat`, 'latin1')));
}

/** The time that each thread with a matching name has used, by thread id. */
function threadTicks(pid: number, name: RegExp): Map<string, number> {
  const threads = new Map<string, number>();
  for (const thread of readdirSync(`/proc/${pid}/task`)) {
    try {
      const stat = readFileSync(`/proc/${pid}/task/${thread}/stat`, 'latin1');
      if (name.test(stat)) threads.set(thread, sum(statTicks(stat).slice(0, 2)));
    } catch (error) {
      const threadEnded = ['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '');
      if (!threadEnded) throw error;
    }
  }
  return threads;
}

/** Returns a function that tells how much time such threads have used since now. */
function watchThreads(pid: number, name: RegExp): () => number {
  const before = threadTicks(pid, name);
  return () => sum([...threadTicks(pid, name)].map(([thread, ticks]) => ticks - (before.get(thread) ?? 0)));
}

function statusBytes(pid: number, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1];
  if (kibibytes === undefined) throw new Error(`Process ${pid} has no ${field}: it has probably exited`);
  return Number(kibibytes) * 1024;
}

export function diskBytes(pid: number): { read: number; written: number } {
  const counters = readFileSync(`/proc/${pid}/io`, 'latin1');
  const counter = (name: string): number => Number(new RegExp(`^${name}: (\\d+)`, 'm').exec(counters)?.[1]);
  return { read: counter('read_bytes'), written: counter('write_bytes') };
}

export function residentBytes(pid: number): number {
  return statusBytes(pid, 'VmRSS');
}

/** Since the process began, or since the last `resetPeak`. */
export function peakResidentBytes(pid: number): number {
  return statusBytes(pid, 'VmHWM');
}

export function resetPeak(pid: number): void {
  // 5 resets the peak resident size to the present one.
  writeFileSync(`/proc/${pid}/clear_refs`, '5');
}

export function cpuSeconds(pid: number): number {
  return cpuTicks(pid) / TICKS_PER_SECOND;
}

/** Waits until a process uses at most a tenth of a core, but not for ever: some never do. */
export async function untilQuiet(pid: number): Promise<void> {
  for (let waitedMs = 0; waitedMs < MAX_QUIET_WAIT_MS; waitedMs += QUIET_WINDOW_MS) {
    const ticksBefore = cpuTicks(pid);
    await delay(QUIET_WINDOW_MS);
    if (cpuTicks(pid) - ticksBefore <= QUIET_TICKS) return;
  }
}

export async function measure(brokerPid: number, work: () => Promise<Work>): Promise<Sample> {
  resetPeak(brokerPid);
  const compilerTicks = watchThreads(brokerPid, JVM_COMPILER_THREAD);
  const collectorTicks = watchThreads(brokerPid, JVM_COLLECTOR_THREAD);
  const diskBefore = diskBytes(brokerPid);
  const before = { broker: cpuTicks(brokerPid), client: cpuTicks(process.pid), ms: performance.now() };
  const { messages, reportedSeconds, latency } = await work();
  const elapsedSeconds = (performance.now() - before.ms) / 1000;
  const clientSeconds = (cpuTicks(process.pid) - before.client) / TICKS_PER_SECOND;
  const compilerSeconds = compilerTicks() / TICKS_PER_SECOND;
  // Work that a broker puts off until after the acknowledgement is still part of what a message costs.
  await untilQuiet(brokerPid);
  // A JVM that had run for hours would not be compiling.
  const brokerTicks = cpuTicks(brokerPid) - before.broker - compilerTicks();
  const disk = diskBytes(brokerPid);
  return {
    messagesPerSecond: messages / (reportedSeconds ?? elapsedSeconds),
    cpuMicrosecondsPerMessage: ((brokerTicks / TICKS_PER_SECOND) * 1e6) / messages,
    compilerCores: compilerSeconds / elapsedSeconds,
    collectorShare: collectorTicks() / Math.max(1, brokerTicks),
    peakResidentBytes: peakResidentBytes(brokerPid),
    clientCores: clientSeconds / elapsedSeconds,
    messages,
    diskReadBytes: disk.read - diskBefore.read,
    diskWrittenBytes: disk.written - diskBefore.written,
    latency,
  };
}
