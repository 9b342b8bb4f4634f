import { setImmediate as nextTurn } from 'node:timers/promises';
import { BufferLoan } from '../../../storage/buffer-loan.ts';
import { abortedAmong } from '../../../storage/compaction/aborted-batches.ts';
import type { Range } from '../../../storage/cursor/range-set.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import {
  baseOffsetOf,
  endOffsetOf,
  offsetSpanOf,
  producerIdOf,
  recordCountOf,
} from '../../../storage/records/batch.ts';
import { forEachRecord } from '../../../storage/records/batch-rebuild.ts';
import { isMarker, isTransactional } from '../../../storage/records/marker.ts';

/** Reads start small, since most walks want only the first message. */
const FIRST_READ_BYTES = 16 * 1024;
const MAX_READ_BYTES = 256 * 1024;

/** What one read found between two offsets. */
export interface Step {
  readonly start: number;
  readonly end: number;
  readonly readBytes: number;
  /** Those that hold messages. They may reach beyond `start` and `end`, and are good until the next step. */
  readonly batches: readonly Buffer[];
}

/** Tells the batches of the transactions that are open now. */
function openTransactionTest(log: SegmentedLog): (batch: Buffer) => boolean {
  const starts = new Map(log.producers().map(({ id, transactionOffset }) => [id, transactionOffset]));
  return (batch) => baseOffsetOf(batch) >= (starts.get(producerIdOf(batch)) ?? Number.POSITIVE_INFINITY);
}

async function withMessages(log: SegmentedLog, read: readonly Buffer[]): Promise<Buffer[]> {
  const data = read.filter((batch) => !isMarker(batch) && recordCountOf(batch) > 0);
  if (!data.some(isTransactional)) return data;
  const isOpen = endOffsetOf(data.at(-1) as Buffer) > log.stableOffset ? openTransactionTest(log) : undefined;
  const aborted = await abortedAmong(log, data);
  return data.filter((batch) => !aborted.has(batch) && !isOpen?.(batch));
}

/**
 * Reads a stretch of a log as an onlooker, giving up the turn between reads. A message is a record that is no marker, and
 * of no aborted or open transaction. What the log has dropped from its start holds none.
 */
export async function* walk(log: SegmentedLog, from: number, to: number): AsyncGenerator<Step> {
  let maxBytes = FIRST_READ_BYTES;
  for (let start = from; start < to; ) {
    const offset = Math.max(start, log.startOffset);
    const { ledgers } = log;
    const loan = new BufferLoan();
    try {
      const read = offset < to ? await log.peek(offset, maxBytes, loan) : [];
      const batches = await withMessages(
        log,
        read.filter((batch) => baseOffsetOf(batch) < to),
      );
      // Compaction forgets an aborted transaction along with its records, and retention can overtake a read.
      if (log.ledgers !== ledgers && ledgers.some((ledger, index) => log.ledgers[index] !== ledger)) continue;
      const last = read.at(-1);
      const end = last ? Math.min(endOffsetOf(last), to) : to;
      yield { start, end, readBytes: read.reduce((sum, batch) => sum + batch.length, 0), batches };
      start = end;
    } finally {
      loan.giveBack();
    }
    maxBytes = Math.min(2 * maxBytes, MAX_READ_BYTES);
    if (start < to) await nextTurn();
  }
}

/** The offsets of a step's messages, in order. Only a batch that compaction has thinned is opened. */
export async function messageRangesOf({ start, end, batches }: Step): Promise<Range[]> {
  const ranges: [number, number][] = [];
  const add = (from: number, to: number): void => {
    const range: [number, number] = [Math.max(from, start), Math.min(to, end)];
    const last = ranges.at(-1);
    if (range[0] >= range[1]) return;
    if (last?.[1] === range[0]) last[1] = range[1];
    else ranges.push(range);
  };
  for (const batch of batches) {
    if (recordCountOf(batch) === offsetSpanOf(batch)) add(baseOffsetOf(batch), endOffsetOf(batch));
    else await forEachRecord(batch, ({ offset }) => add(offset, offset + 1));
  }
  return ranges;
}
