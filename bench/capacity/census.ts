import { readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { open } from 'lmdb';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { type DiskUse, settledDiskUse } from './disk-use.ts';
import type { Finding } from './scenario.ts';
import type { Subject } from './subject.ts';

export const PROBE_FLAGS = ['--expose-gc', '--import', new URL('./heap-probe.js', import.meta.url).href];
const KB = 1000;

/** What a broker holds at rest. */
export interface Census extends DiskUse {
  keys: number;
  descriptors: number;
  heapBytes: number;
  bufferBytes: number;
}

/** How much each may grow, however many queues have come and gone. */
const MEASURES: { of: keyof Census; title: string; unit: number; allowed: number }[] = [
  // The cursors' log grows to 1 MiB and is compacted, in up to four small files that are merged in their turn.
  { of: 'files', title: 'files', unit: 1, allowed: 4 },
  { of: 'descriptors', title: 'open descriptors', unit: 1, allowed: 0 },
  { of: 'keys', title: 'metadata keys', unit: 1, allowed: 0 },
  { of: 'bytes', title: 'disk, kB', unit: KB, allowed: 2000 * KB },
  { of: 'heapBytes', title: 'heap, kB', unit: KB, allowed: 200 * KB },
  // The pool of spare 256 KiB buffers grows with the busiest moment so far. A message left for each queue is more.
  { of: 'bufferBytes', title: 'buffers, kB', unit: KB, allowed: 1100 * KB },
];

export function growth(name: string, before: Census, after: Census): Finding[] {
  return MEASURES.map(({ of, title, unit, allowed }) => ({
    title: `${name}: change in ${title}`,
    value: (after[of] - before[of]) / unit,
    limit: allowed / unit,
  }));
}

/** For a Headrace that was started with `PROBE_FLAGS`. */
export class CensusTaker {
  readonly #subject: Subject;
  #reportCount = 0;

  constructor(subject: Subject) {
    this.#subject = subject;
  }

  async take(): Promise<Census> {
    const { dataDir, life } = this.#subject;
    const disk = await settledDiskUse(dataDir);
    const report = new RegExp(`^heap-probe ${++this.#reportCount} (\\d+) (\\d+)\\n`, 'm');
    process.kill(life.pid, 'SIGUSR2');
    const [, heap, buffers] = await eventually(() => report.exec(this.#subject.output()), 'the heap probe');
    return {
      ...disk,
      keys: await countKeys(join(dataDir, 'metadata')),
      descriptors: countDescriptors(life.pid, dataDir),
      heapBytes: Number(heap),
      bufferBytes: Number(buffers),
    };
  }
}

/** Those of files in the store are left out, since the files are counted, and are opened only when they are read. */
function countDescriptors(pid: number, dataDir: string): number {
  const store = realpathSync(dataDir);
  const targets = readdirSync(`/proc/${pid}/fd`).map((descriptor) => readlinkSync(`/proc/${pid}/fd/${descriptor}`));
  return targets.filter((target) => !target.startsWith(store) || target.endsWith('(deleted)')).length;
}

/** LMDB lets a second process read while the broker runs. */
async function countKeys(path: string): Promise<number> {
  const database = open({ path, noSubdir: false, readOnly: true, keyEncoding: 'binary', encoding: 'binary' });
  try {
    return database.getKeysCount();
  } finally {
    await database.close();
  }
}
