// What the reading thread does for one read.
import { read, readSync } from 'node:fs';
import { promisify } from 'node:util';
import type { LedgerId } from '../ledger-store.ts';
import { decodeRecord, RecordKind } from './record.ts';

/** A read that took longer has waited for the disk, and other jobs have waited with it. */
const SLOW_READ_MS = 0.3;
/** Half of Node's thread pool, which the journal's writes and syncs need too. */
const PARALLEL_READS = 2;

const readInPool = promisify(read);

/** Consecutive entries, whose records are to be laid end to end at the start of `memory`. */
export interface ReadJob {
  readonly descriptor: number;
  readonly ledgerId: LedgerId;
  readonly firstEntry: number;
  readonly entryCount: number;
  /** The position and then the size of each stretch of the file that holds them. */
  readonly stretches: Uint32Array;
  readonly memory: SharedArrayBuffer;
}

async function readStretches({ descriptor, stretches }: ReadJob, target: Buffer): Promise<number> {
  let [index, claimedBytes, readBytes, isSlow] = [0, 0, 0, false];
  const readSome = async (): Promise<void> => {
    while (index < stretches.length) {
      const position = stretches[index++] as number;
      const bytes = stretches[index++] as number;
      const at = claimedBytes;
      claimedBytes += bytes;
      const startMs = performance.now();
      const { bytesRead } = isSlow
        ? await readInPool(descriptor, target, at, bytes, position)
        : { bytesRead: readSync(descriptor, target, at, bytes, position) };
      readBytes += bytesRead;
      isSlow ||= performance.now() - startMs > SLOW_READ_MS;
    }
  };
  // Even after a failure no read may be left running, because the memory and the descriptor are then used again.
  await Promise.allSettled(Array.from({ length: PARALLEL_READS }, readSome));
  return readBytes;
}

/** Whether every record was read, is intact, and is the entry that was asked for. */
export async function runReadJob(job: ReadJob): Promise<boolean> {
  const target = Buffer.from(job.memory);
  const wantedBytes = job.stretches.reduce((sum, value, index) => sum + (index % 2) * value, 0);
  if ((await readStretches(job, target)) !== wantedBytes) return false;
  let position = 0;
  for (let entry = job.firstEntry; entry < job.firstEntry + job.entryCount; entry++) {
    const record = decodeRecord(target, position);
    if (record?.kind !== RecordKind.Entry || record.ledgerId !== job.ledgerId || record.entry !== entry) return false;
    position += record.bytes;
  }
  return position === wantedBytes;
}
