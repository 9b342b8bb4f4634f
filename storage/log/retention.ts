import type { Clock } from '../clock.ts';
import type { LedgerSummary } from './ledger-chain.ts';
import type { SegmentedLog } from './segmented-log.ts';

/** Either limit may be infinite. */
export interface RetentionPolicy {
  readonly retentionMs: number;
  readonly retentionBytes: number;
  /** The clock's, if it can jump. */
  readonly leadAt?: Clock['leadAt'];
}

/** The time from which a ledger's age counts: its newest record's, or the last append's if records have no timestamp. */
export function newestMs({ totals }: LedgerSummary): number {
  return totals.maxTimestampMs >= 0 ? totals.maxTimestampMs : totals.lastAppendMs;
}

/** A client stamps records by its own clock, so a jump that came before them must not age them. */
function newestByClockMs(ledger: LedgerSummary, { leadAt }: RetentionPolicy): number {
  const stampedMs = newestMs(ledger);
  if (!leadAt) return stampedMs;
  const { lastAppendMs } = ledger.totals;
  // What the broker has stamped has the lead in it already.
  return Math.max(stampedMs, Math.min(stampedMs + leadAt(lastAppendMs), lastAppendMs));
}

/** The oldest ledgers that are wholly past the time limit, or without which the log still reaches the size limit. */
export function expiredLedgers(
  ledgers: readonly LedgerSummary[],
  policy: RetentionPolicy,
  nowMs: number,
  keptFrom: number,
): LedgerSummary[] {
  let bytesAfter = ledgers.reduce((sum, ledger) => sum + ledger.totals.sizeBytes, 0);
  const firstKept = ledgers.findIndex((ledger) => {
    bytesAfter -= ledger.totals.sizeBytes;
    if (ledger.totals.endOffset > keptFrom) return true;
    if (ledger.open && ledger.totals.sizeBytes === 0) return true;
    return nowMs - newestByClockMs(ledger, policy) <= policy.retentionMs && bytesAfter < policy.retentionBytes;
  });
  return ledgers.slice(0, firstKept < 0 ? ledgers.length : firstKept);
}

/** Deletes nothing unless the policy `isInForce` when the deletion has its turn, and nothing from `keptFrom` on. */
export async function applyRetention(
  log: SegmentedLog,
  policy: RetentionPolicy,
  nowMs: number,
  isInForce = (): boolean => true,
  keptFrom = (): number => Number.POSITIVE_INFINITY,
): Promise<void> {
  if (expiredLedgers(log.ledgers, policy, nowMs, keptFrom()).at(-1)?.open) await log.roll();
  // Judged again in the deletion's own turn: until then a ledger can take fresh records, or be swapped for a rewrite.
  let expired: Set<LedgerSummary> | undefined;
  await log.deleteLedgers((ledger) => {
    expired ??= new Set(isInForce() ? expiredLedgers(log.ledgers, policy, nowMs, keptFrom()) : []);
    return expired.has(ledger);
  });
}

/** When a log that is not open is next worth opening for retention, judged from its summaries in the metadata. */
export function retentionDueMs(ledgers: readonly LedgerSummary[], policy: RetentionPolicy): number {
  const [oldest] = ledgers;
  if (!oldest) return Number.POSITIVE_INFINITY;
  // The size of a ledger that was left open is not known until it is recovered.
  if (Number.isFinite(policy.retentionBytes) && (ledgers.length > 1 || policy.retentionBytes === 0)) return 0;
  return (oldest.open ? oldest.createdAtMs : newestMs(oldest)) + policy.retentionMs;
}

/** As `retentionDueMs`, for a log whose open ledger's totals are known. */
export function exactRetentionDueMs(ledgers: readonly LedgerSummary[], policy: RetentionPolicy): number {
  const [oldest, ...later] = ledgers;
  if (!oldest || (oldest.open && oldest.totals.sizeBytes === 0)) return Number.POSITIVE_INFINITY;
  const laterBytes = later.reduce((sum, ledger) => sum + ledger.totals.sizeBytes, 0);
  return laterBytes >= policy.retentionBytes ? 0 : newestMs(oldest) + policy.retentionMs;
}
