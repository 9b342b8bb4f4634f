import { BufferLoan } from '../buffer-loan.ts';
import type { Clock } from '../clock.ts';
import type { LedgerMerge } from '../log/ledger-merge.ts';
import { backgroundScanBytes } from '../log/ledger-scanner.ts';
import type { SegmentedLog } from '../log/segmented-log.ts';
import { baseOffsetOf, endOffsetOf } from '../records/batch.ts';
import { forEachRecord } from '../records/batch-rebuild.ts';
import { isMarker } from '../records/marker.ts';
import { abortedAmong } from './aborted-batches.ts';
import { BatchSieve } from './batch-sieve.ts';
import { KeyTable } from './key-table.ts';
import { type CompactionPolicy, compactionTarget, firstDirtyOffset } from './schedule.ts';

export interface CompactionRun {
  readonly log: SegmentedLog;
  readonly policy: CompactionPolicy;
  readonly clock: Clock;
  readonly maxKeys: number;
  /** Called before each batch. It may give up the turn, and throws to end the run. */
  pause(): Promise<void> | undefined;
}

/** Notes the latest offset of each key from the first dirty offset on, until the target or a full table ends the range. */
async function mapKeys(run: CompactionRun, target: number): Promise<{ keys: KeyTable; endOffset: number }> {
  const { log } = run;
  const from = firstDirtyOffset(log);
  const keys = new KeyTable(Math.min(run.maxKeys, Math.max(target - from, 0)));
  const loan = new BufferLoan();
  let endOffset = target;
  for (let next = from; next < endOffset; ) {
    const batches = await log.read(next, backgroundScanBytes(), loan);
    const aborted = await abortedAmong(log, batches);
    for (const batch of batches) {
      if (baseOffsetOf(batch) >= endOffset) break;
      await run.pause();
      if (isMarker(batch) || aborted.has(batch)) continue;
      await forEachRecord(batch, ({ key, offset }) => {
        if (key !== null && offset >= from && offset < endOffset && !keys.put(key, offset)) endOffset = offset;
      });
    }
    const last = batches.at(-1);
    next = last ? endOffsetOf(last) : endOffset;
    loan.giveBack();
  }
  return { keys, endOffset };
}

function mergeThrough(sieve: BatchSieve, { log, policy, pause }: CompactionRun): LedgerMerge {
  return {
    async filter(batches) {
      const aborted = await abortedAmong(log, batches);
      const kept: Buffer[][] = [];
      for (const batch of batches) {
        await pause();
        const rest = await sieve.sift(batch, aborted.has(batch));
        kept.push(rest ? [rest] : []);
      }
      return kept;
    },
    filterAborted: (aborted) => sieve.takeAborted(aborted),
    maxBytes: policy.segmentBytes,
    maxSpanMs: policy.retentionMs,
  };
}

/**
 * Ledgers are swapped oldest first and progress is stored last. So after a crash at any step, a record is missing only
 * if a later one of its key is there, and a tombstone or marker only if everything that it stood for is gone.
 */
async function runPass(run: CompactionRun, target: number, isFirst: boolean): Promise<void> {
  const { log, clock } = run;
  const { keys, endOffset } = await mapKeys(run, target);
  const sieve = new BatchSieve({
    keys,
    startOffset: log.startOffset,
    endOffset,
    before: log.compaction,
    producers: log.producers(),
    deleteRetentionMs: run.policy.deleteRetentionMs,
    nowMs: clock.nowMs(),
    isFirst,
  });
  const merge = mergeThrough(sieve, run);
  let sources = log.ledgers.filter(({ baseOffset }) => baseOffset < endOffset);
  while (sources.length > 0) sources = sources.slice(await log.merge(sources, merge));
  await log.recordCompaction(sieve.progress(clock.nowMs()));
}

/**
 * Compacts the log if its policy says that it is due, in as many passes as its keys need, and resolves to their number.
 * Fails with `OFFSET_OUT_OF_RANGE` if a deletion overtakes it, which leaves the rest for another run.
 */
export async function compactLog(run: CompactionRun): Promise<number> {
  const { log } = run;
  const target = compactionTarget(log, run.policy, run.clock.nowMs());
  if (target === undefined) return 0;
  // The markers that decided these records may be in the open ledger, and a power cut must not take a decision back.
  await log.sync();
  let passes = 0;
  do await runPass(run, target, passes++ === 0);
  while (log.compaction.cleanedOffset < target);
  return passes;
}
