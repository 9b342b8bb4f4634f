// What a process costs, read from Linux's /proc so that every broker is measured in the same way, from outside.
import { readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Sample, Work } from './workload.ts';

/** USER_HZ, which is 100 on every architecture that Node runs on. */
const TICKS_PER_SECOND = 100;
const QUIET_WINDOW_MS = 100;
const QUIET_TICKS = 1;
const MAX_QUIET_WAIT_MS = 2000;

/** User and system time of all of a process's threads, and of the children that it has waited for. */
function cpuTicks(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  // The command's name may hold spaces, so fields are counted from its end.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
}

function statusBytes(pid: number, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1];
  if (kibibytes === undefined) throw new Error(`Process ${pid} has no ${field}: it has probably exited`);
  return Number(kibibytes) * 1024;
}

export function residentBytes(pid: number): number {
  return statusBytes(pid, 'VmRSS');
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
  // 5 resets the peak resident size to the present one.
  writeFileSync(`/proc/${brokerPid}/clear_refs`, '5');
  const before = { broker: cpuTicks(brokerPid), client: cpuTicks(process.pid), ms: performance.now() };
  const { messages, reportedSeconds } = await work();
  const elapsedSeconds = (performance.now() - before.ms) / 1000;
  const clientSeconds = (cpuTicks(process.pid) - before.client) / TICKS_PER_SECOND;
  // Work that a broker puts off until after the acknowledgement is still part of what a message costs.
  await untilQuiet(brokerPid);
  const brokerSeconds = (cpuTicks(brokerPid) - before.broker) / TICKS_PER_SECOND;
  return {
    messagesPerSecond: messages / (reportedSeconds ?? elapsedSeconds),
    cpuMicrosecondsPerMessage: (brokerSeconds * 1e6) / messages,
    peakResidentBytes: statusBytes(brokerPid, 'VmHWM'),
    clientCores: clientSeconds / elapsedSeconds,
  };
}
