import type { LedgerSummary } from '../../../storage/log/ledger-summary.ts';
import { expiredLedgers, type RetentionPolicy } from '../../../storage/log/retention.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';

/** A ledger, which stands for the offsets up to the next one's base. */
interface Span {
  readonly start: number;
  readonly end: number;
  readonly bytes: number;
  /** The offsets that compaction has emptied. */
  readonly gaps: number;
}

/** What a log's summaries tell of it at one moment, with no read and without waking it. */
export class Outline {
  readonly startOffset: number;
  readonly stableOffset: number;
  readonly endOffset: number;
  /** Every offset from here on holds a message. */
  readonly denseFrom: number;
  readonly #ledgers: readonly LedgerSummary[];
  readonly #spans: readonly Span[];

  constructor(log: SegmentedLog) {
    this.startOffset = log.startOffset;
    this.stableOffset = log.stableOffset;
    this.endOffset = log.endOffset;
    this.#ledgers = log.peekLedgers();
    this.#spans = this.#ledgers.map(({ baseOffset: start, totals }, index) => {
      const end = this.#ledgers[index + 1]?.baseOffset ?? this.endOffset;
      return { start, end, bytes: totals.sizeBytes, gaps: end - start - totals.recordCount };
    });
    const lastGapEnd = this.#spans.findLast(({ gaps }) => gaps > 0)?.end ?? 0;
    this.denseFrom = Math.min(Math.max(log.plainFrom, lastGapEnd, this.#spans[0]?.start ?? 0), this.endOffset);
  }

  get bytes(): number {
    return this.#spans.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** Holds an offset within the log. */
  clamp(offset: number): number {
    return Math.min(Math.max(offset, this.startOffset), this.endOffset);
  }

  /** The gaps in the ledgers that lie wholly between two offsets, and so never more than there are. */
  gapsBetween(from: number, to: number): number {
    return this.#spans.reduce((sum, { start, end, gaps }) => (start >= from && end <= to ? sum + gaps : sum), 0);
  }

  /** The records of one ledger are taken to be of one size. */
  bytesFrom(offset: number): number {
    const shareOf = ({ start, end }: Span): number => (end > offset ? Math.min((end - offset) / (end - start), 1) : 0);
    return this.#spans.reduce((sum, span) => sum + span.bytes * shareOf(span), 0);
  }

  /** About where `bytes` after an offset end. */
  offsetAfter(offset: number, bytes: number): number {
    let bytesLeft = bytes;
    for (const span of this.#spans) {
      const from = Math.max(offset, span.start);
      if (from >= span.end) continue;
      const bytesEach = span.bytes / (span.end - span.start);
      if (bytesEach * (span.end - from) > bytesLeft) return from + Math.ceil(bytesLeft / bytesEach);
      bytesLeft -= bytesEach * (span.end - from);
    }
    return this.endOffset;
  }

  /** What retention would delete, but for a reader at this offset. */
  bytesHeldBy(offset: number, policy: RetentionPolicy, nowMs: number): number {
    return expiredLedgers(this.#ledgers, policy, nowMs, Number.POSITIVE_INFINITY)
      .filter(({ totals }) => totals.endOffset > offset)
      .reduce((sum, { totals }) => sum + totals.sizeBytes, 0);
  }

  /** Stands in for the time of a record that has none, or was not read. */
  ledgerTimeMs(offset: number): number | undefined {
    return this.#ledgers.find(({ totals }) => totals.endOffset > offset)?.createdAtMs;
  }
}
