import type { CompactionProgress } from '../log/compaction-progress.ts';
import type { LedgerSummary } from '../log/ledger-chain.ts';
import { newestMs } from '../log/retention.ts';

const NEVER = Number.POSITIVE_INFINITY;

export interface CompactionPolicy {
  /** How long a tombstone outlives its first compaction, and a marker its transaction's records. */
  readonly deleteRetentionMs: number;
  /** A ledger is left alone until its newest record is this old. */
  readonly minCompactionLagMs: number;
  /** A ledger that was started this long ago is closed and compacted, whatever the dirty ratio. */
  readonly maxCompactionLagMs: number;
  /** Compaction starts once more than this share of the bytes that it would cover has never been compacted. */
  readonly minCleanableDirtyRatio: number;
  /** Ledgers are merged up to this size. */
  readonly segmentBytes: number;
  /** The age at which the open ledger is closed. */
  readonly segmentMs: number;
  /** Ledgers are merged only within this span of time, or young records would keep old ones from ever expiring. */
  readonly retentionMs: number;
}

/** An open log, or what the metadata says of one that is not. Only an open log knows its stable offset. */
export interface LogOutline {
  readonly ledgers: readonly LedgerSummary[];
  readonly startOffset: number;
  readonly stableOffset?: number;
  readonly compaction: CompactionProgress;
}

export function firstDirtyOffset(log: LogOutline): number {
  return Math.max(log.compaction.cleanedOffset, log.startOffset);
}

/** The closed ledgers that have never been compacted and hold no undecided record, each with when it is old enough. */
function dirtyLedgers(log: LogOutline, policy: CompactionPolicy): { ledger: LedgerSummary; ripeMs: number }[] {
  const { stableOffset = NEVER } = log;
  const from = firstDirtyOffset(log);
  let ripeMs = 0;
  return log.ledgers
    .filter(({ open, totals }) => !open && totals.endOffset > from && totals.endOffset <= stableOffset)
    .map((ledger) => {
      // With no lag, a timestamp from a producer whose clock runs ahead must not hold anything up.
      if (policy.minCompactionLagMs > 0) ripeMs = Math.max(ripeMs, newestMs(ledger) + policy.minCompactionLagMs);
      return { ledger, ripeMs };
    });
}

function dirtyDueMs(log: LogOutline, policy: CompactionPolicy): number {
  const dirty = dirtyLedgers(log, policy);
  const [oldest] = dirty;
  if (!oldest) return NEVER;
  const overdueMs = Math.max(oldest.ripeMs, oldest.ledger.createdAtMs + policy.maxCompactionLagMs);
  const cleanLedgers = log.ledgers.slice(0, log.ledgers.indexOf(oldest.ledger));
  const cleanBytes = cleanLedgers.reduce((sum, ledger) => sum + ledger.totals.sizeBytes, 0);
  let dirtyBytes = 0;
  for (const { ledger, ripeMs } of dirty) {
    dirtyBytes += ledger.totals.sizeBytes;
    if (dirtyBytes / (cleanBytes + dirtyBytes) > policy.minCleanableDirtyRatio) return Math.min(ripeMs, overdueMs);
  }
  return overdueMs;
}

function expiryDueMs({ compaction }: LogOutline, policy: CompactionPolicy): number {
  const { tombstones, markerHorizonMs = NEVER } = compaction;
  return Math.min((tombstones[0]?.compactedAtMs ?? NEVER) + policy.deleteRetentionMs, markerHorizonMs);
}

export function rollDueMs(log: LogOutline, policy: CompactionPolicy): number {
  const last = log.ledgers.at(-1);
  return last?.open ? last.createdAtMs + Math.min(policy.segmentMs, policy.maxCompactionLagMs) : NEVER;
}

/** When there is next something to do, if nothing more is appended. */
export function compactionDueMs(log: LogOutline, policy: CompactionPolicy): number {
  return Math.min(rollDueMs(log, policy), dirtyDueMs(log, policy), expiryDueMs(log, policy));
}

/** The offset up to which the log is to be compacted now, if at all. */
export function compactionTarget(log: LogOutline, policy: CompactionPolicy, nowMs: number): number | undefined {
  if (dirtyDueMs(log, policy) <= nowMs) {
    return dirtyLedgers(log, policy).findLast(({ ripeMs }) => ripeMs <= nowMs)?.ledger.totals.endOffset;
  }
  return expiryDueMs(log, policy) <= nowMs ? log.compaction.cleanedOffset : undefined;
}
