import { BufferLoan } from '../buffer-loan.ts';
import { type LedgerState, loadLedgerState } from './checkpoint.ts';
import { EntryKind } from './entry.ts';
import { LedgerAppender } from './ledger-appender.ts';
import type { LedgerSummary } from './ledger-chain.ts';
import { LedgerIndex } from './ledger-index.ts';
import { backgroundScanBytes, LedgerScanner } from './ledger-scanner.ts';
import type { AbortedTransaction } from './log.ts';
import type { LogServices } from './log-services.ts';
import { ProducerTable } from './producer-table.ts';

/** Keeps the commit that swaps them small. */
const MAX_SOURCES = 256;

/** What is to be kept of a batch: batches with their offsets, in order and within its range. */
export type BatchFilter = (batch: Buffer) => readonly Buffer[];

export interface LedgerMerge {
  /** What `BatchFilter` would give for each of these. It is given every batch, in order, and may hold on to none. */
  filter(batches: readonly Buffer[]): Promise<(readonly Buffer[])[]>;
  /** Called after each source's batches, with the transactions that its markers aborted. */
  filterAborted(aborted: readonly AbortedTransaction[]): readonly AbortedTransaction[];
  /** A further source is taken only if the copy would stay within this size, were all of it kept. */
  readonly maxBytes: number;
  /** And only if the copy's appends would lie within this span of time. */
  readonly maxSpanMs: number;
}

export interface MergedLedger {
  readonly copy: LedgerSummary;
  /** The leading sources that it stands for: at least one. */
  readonly replaced: readonly LedgerSummary[];
}

/** A merge that judges each batch on its own, and forgets no aborted transaction. */
export function mergeBy(filter: BatchFilter): LedgerMerge {
  return {
    filter: async (batches) => batches.map((batch) => filter(batch)),
    filterAborted: (aborted) => aborted,
    maxBytes: Number.POSITIVE_INFINITY,
    maxSpanMs: Number.POSITIVE_INFINITY,
  };
}

/** Returns the state that the source ends with. */
async function copyBatches(
  { store }: LogServices,
  source: LedgerSummary,
  merge: LedgerMerge,
  appender: LedgerAppender,
): Promise<LedgerState> {
  const scanner = new LedgerScanner(store, source.ledgerId, 0, source.entryCount);
  const loan = new BufferLoan();
  while (!scanner.done) {
    const items = await scanner.next(backgroundScanBytes(), loan);
    const batches = items.filter(({ kind }) => kind === EntryKind.batch);
    const kept = await merge.filter(batches.map(({ payload }) => payload));
    await Promise.all(
      batches.flatMap(({ appendTimeMs }, index) =>
        (kept[index] ?? []).map((batch) => appender.appendBatch(batch, appendTimeMs, 'os')),
      ),
    );
    if (scanner.isBetweenItems) loan.giveBack();
  }
  return loadLedgerState(store, source);
}

/**
 * Copies what `merge` keeps of neighbouring closed ledgers into one, which is on disk but unowned when this resolves.
 * `checkOwned` throws for a source that has left its log, and so may have been deleted.
 */
export async function mergeLedgers(
  services: LogServices,
  sources: readonly LedgerSummary[],
  merge: LedgerMerge,
  checkOwned: (source: LedgerSummary) => void,
): Promise<MergedLedger> {
  const { store, collector } = services;
  let { baseOffset, createdAtMs } = sources[0] as LedgerSummary;
  const ledgerId = await collector.allocateUnowned();
  try {
    const state = { index: new LedgerIndex(baseOffset), producers: new ProducerTable() };
    const writer = await store.create(ledgerId, { usesReserve: true, isCopy: true });
    const appender = new LedgerAppender(writer, store.maxEntryBytes, state);
    const replaced: LedgerSummary[] = [];
    const aborted: (readonly AbortedTransaction[])[] = [];
    let { producers } = state;
    for (const source of sources.slice(0, MAX_SOURCES)) {
      const { sizeBytes } = state.index.totals;
      if (sizeBytes === 0) createdAtMs = source.createdAtMs;
      else if (sizeBytes + source.totals.sizeBytes > merge.maxBytes) break;
      else if (source.totals.lastAppendMs - createdAtMs > merge.maxSpanMs) break;
      checkOwned(source);
      const original = await collector.whileReading(source.ledgerId, () =>
        copyBatches(services, source, merge, appender),
      );
      producers = original.producers;
      aborted.push(merge.filterAborted(original.index.aborted));
      replaced.push(source);
    }
    // What is left of the batches cannot tell where producers stand, or where a transaction began.
    state.producers = producers;
    state.index.replaceAborted(aborted.flat());
    appender.checkpoint();
    await appender.close();
    const { entryCount } = appender;
    return {
      copy: { ledgerId, baseOffset, createdAtMs, open: false, entryCount, totals: state.index.totals },
      replaced,
    };
  } catch (error) {
    collector.collect(ledgerId);
    throw error;
  }
}
