import { loadLedgerState } from './checkpoint.ts';
import { EntryKind } from './entry.ts';
import { LedgerAppender } from './ledger-appender.ts';
import type { LedgerSummary } from './ledger-chain.ts';
import { LedgerIndex } from './ledger-index.ts';
import { LedgerScanner } from './ledger-scanner.ts';
import type { LogServices } from './log-services.ts';
import { ProducerTable } from './producer-table.ts';

/** What is to be kept of a batch: batches with their offsets, in order and within its range. */
export type BatchFilter = (batch: Buffer) => readonly Buffer[];

/** Copies what `filter` keeps of a closed ledger into a new one, which is on disk but unowned when this resolves. */
export async function rewriteLedger(
  { store, collector }: LogServices,
  source: LedgerSummary,
  filter: BatchFilter,
): Promise<LedgerSummary> {
  const ledgerId = await collector.allocateUnowned();
  try {
    const state = { index: new LedgerIndex(source.baseOffset), producers: new ProducerTable() };
    const appender = new LedgerAppender(
      await store.create(ledgerId, { usesReserve: true }),
      store.maxEntryBytes,
      state,
    );
    for await (const items of new LedgerScanner(store, source.ledgerId, 0, source.entryCount)) {
      const writes = items
        .filter(({ kind }) => kind === EntryKind.batch)
        .flatMap((item) => filter(item.payload).map((kept) => appender.appendBatch(kept, item.appendTimeMs, 'os')));
      await Promise.all(writes);
    }
    // Producers and aborted transactions are those that the source ended with, whichever of their batches are left.
    const original = await loadLedgerState(store, source);
    state.producers = original.producers;
    state.index.replaceAborted(original.index.aborted);
    appender.checkpoint();
    await appender.close();
    return { ...source, ledgerId, entryCount: appender.entryCount, totals: state.index.totals };
  } catch (error) {
    collector.collect(ledgerId);
    throw error;
  }
}
