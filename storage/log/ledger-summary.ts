import type { LedgerId } from '../ledger/ledger-store.ts';
import type { NumberReader } from '../number-list.ts';
import type { LedgerTotals } from './ledger-index.ts';

/** One ledger of a log. While it is open the stored summary is that of an empty ledger, and this follows its appends. */
export interface LedgerSummary {
  readonly ledgerId: LedgerId;
  readonly baseOffset: number;
  readonly createdAtMs: number;
  open: boolean;
  entryCount: number;
  totals: LedgerTotals;
}

const NO_OFFSET = -1;

/** For a log that rests. This form is never stored. */
export function packSummary(ledger: LedgerSummary, out: number[]): void {
  const { endOffset, sizeBytes, recordCount, maxTimestampMs, lastAppendMs, firstAbortedOffset } = ledger.totals;
  out.push(ledger.ledgerId, ledger.baseOffset, ledger.createdAtMs, Number(ledger.open), ledger.entryCount);
  out.push(endOffset, sizeBytes, recordCount, maxTimestampMs, lastAppendMs, firstAbortedOffset ?? NO_OFFSET);
}

export function unpackSummary(input: NumberReader): LedgerSummary {
  return {
    ledgerId: input.next(),
    baseOffset: input.next(),
    createdAtMs: input.next(),
    open: input.next() === 1,
    entryCount: input.next(),
    totals: {
      endOffset: input.next(),
      sizeBytes: input.next(),
      recordCount: input.next(),
      maxTimestampMs: input.next(),
      lastAppendMs: input.next(),
      firstAbortedOffset: offsetOrNone(input.next()),
    },
  };
}

function offsetOrNone(offset: number): number | undefined {
  return offset === NO_OFFSET ? undefined : offset;
}
