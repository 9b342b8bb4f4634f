// What a process holds and spends at rest, read from /proc.
import { readdirSync, readFileSync } from 'node:fs';

const SAMPLE_INTERVAL_MS = 20;

/** From the scheduler's count of nanoseconds, since an idle process uses less than the 10 ms that `stat` can show. */
export function fineCpuMs(pid: number): number {
  const nanoseconds = (thread: string): number => {
    try {
      return Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'latin1'), 10);
    } catch (error) {
      const threadEnded = ['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '');
      if (threadEnded) return 0;
      throw error;
    }
  };
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanoseconds(thread), 0) / 1e6;
}

export function descriptorCount(pid: number): number {
  return readdirSync(`/proc/${pid}/fd`).length;
}

/** Resident memory without mapped files, which are page cache: the kernel takes those back when it needs to. */
export function ownBytes(pid: number): number {
  const kibibytes = /^RssAnon:\s+(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1];
  if (kibibytes === undefined) throw new Error(`Process ${pid} has no RssAnon: it has probably exited`);
  return Number(kibibytes) * 1024;
}

/** The kernel keeps no peak of `ownBytes`, so it is sampled while `work` runs. */
export async function peakOwnBytes(pid: number, work: () => Promise<void>): Promise<number> {
  let peak = 0;
  const sampler = setInterval(() => {
    try {
      peak = Math.max(peak, ownBytes(pid));
    } catch {
      // The broker has died, which `work` is about to report.
      clearInterval(sampler);
    }
  }, SAMPLE_INTERVAL_MS);
  await work().finally(() => clearInterval(sampler));
  return Math.max(peak, ownBytes(pid));
}
