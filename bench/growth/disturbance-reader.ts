import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Arrivals } from '../load/arrivals.ts';
import { readCounter } from '../load/bytes.ts';
import type { ReadCheck } from '../load/kafka-receipts.ts';
import type { Topic } from '../load/kafka-topic.ts';
import { BatchField, isSealed } from '../load/kafka-wire.ts';

const READER_MAIN = fileURLToPath(new URL('./disturbance-reader-main.ts', import.meta.url));

/** A topic whose batches all have the same number of records. */
export interface Backlog {
  topic: Topic;
  messages: number;
}

export interface BacklogReader {
  /** Reads the whole backlog as fast as the broker serves it. */
  read(backlog: Backlog): Promise<void>;
  stop(): void;
}

/** Expects every offset once, in order, in batches that pass their producer's checksum. */
export function expectBacklog({ topic, messages }: Backlog): ReadCheck {
  const arrivals = new Arrivals(topic.partitionCount);
  let arrived = 0;
  return {
    onBatch: (partition, batch) => {
      const recordCount = batch.readInt32BE(BatchField.recordCount);
      arrivals.record(partition, readCounter(batch, BatchField.baseOffset) / recordCount, isSealed(batch));
      arrived += recordCount;
    },
    verify: () => {
      if (arrived !== messages) throw new Error(`${messages} messages were sent and ${arrived} arrived`);
    },
  };
}

/**
 * The reader stands for a client on another machine. So it runs in a process of its own, in the scheduler's idle class,
 * where it takes only the processor time that the broker and the live clients leave.
 */
export async function startBacklogReader(): Promise<BacklogReader> {
  const command = [process.execPath, '--import', 'tsx', READER_MAIN];
  const child = spawn('chrt', ['--idle', '0', ...command], { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const failed = once(child, 'exit').then(() => Promise.reject(new Error('The backlog reader failed')));
  const reply = async (): Promise<void> => void (await Promise.race([once(child, 'message'), failed]));
  await reply();
  return {
    read: (backlog) => {
      child.send(backlog);
      return reply();
    },
    stop: () => void child.kill(),
  };
}
