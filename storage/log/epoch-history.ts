import type { EpochEnd } from './log.ts';

/** Forgetting an epoch only loosens the check on positions that were stored this many restarts ago. */
const MAX_EPOCHS = 1000;

/** The epochs in which a log was written to, oldest first, each with its first offset. */
export type EpochHistory = readonly (readonly [epoch: number, startOffset: number])[];

/** The epoch of whoever opens the log next. It is stored with the first ledger that they write. */
export function nextEpoch(history: EpochHistory): number {
  return (history.at(-1)?.[0] ?? -1) + 1;
}

export function withEpoch(history: EpochHistory, epoch: number, startOffset: number): EpochHistory {
  return epoch < nextEpoch(history) ? history : [...history, [epoch, startOffset] as const].slice(-MAX_EPOCHS);
}

/** Leaves out the epochs that ended before the log's start. */
export function withoutEpochsBefore(history: EpochHistory, logStartOffset: number): EpochHistory {
  return history.filter((_, index) => (history[index + 1]?.[1] ?? Number.POSITIVE_INFINITY) >= logStartOffset);
}

export function findEpochEnd(history: EpochHistory, epoch: number, logEndOffset: number): EpochEnd {
  return {
    epoch: history.findLast(([written]) => written <= epoch)?.[0] ?? epoch,
    endOffset: history.find(([written]) => written > epoch)?.[1] ?? logEndOffset,
  };
}
