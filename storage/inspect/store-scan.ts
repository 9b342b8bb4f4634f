import { scanJournalFile } from './journal-scan.ts';
import { scanLedgerFile } from './ledger-file-scan.ts';
import type { RecordVisitor, StoreFile } from './store-files.ts';
import type { StoreLayout } from './store-layout.ts';

/** Reads a store one file at a time, so that each ledger's entries come in order. A file with no visitor is skipped. */
export async function scanStore(
  layout: StoreLayout,
  visitorOf: (file: StoreFile) => RecordVisitor | undefined,
  afterFile: (doneBytes: number, totalBytes: number) => unknown,
): Promise<void> {
  const { disk } = layout.paths;
  const totalBytes = layout.files.reduce((sum, { size = 0 }) => sum + size, 0);
  let doneBytes = 0;
  for (const file of layout.files) {
    const visitor = visitorOf(file);
    let goesOn = true;
    if (visitor && file.kind === 'ledgers') await scanLedgerFile(disk, file, layout.storeId, visitor);
    else if (visitor) goesOn = await scanJournalFile(disk, file, layout, visitor);
    doneBytes += file.size ?? 0;
    await afterFile(doneBytes, totalBytes);
    if (!goesOn) break;
  }
}
