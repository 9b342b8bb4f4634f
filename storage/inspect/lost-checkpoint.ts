/** Works out from the ledger files themselves what a lost checkpoint said of them, deletions aside. */
import type { Disk } from '../disk/disk.ts';
import type { LedgerId } from '../ledger/ledger-store.ts';
import type { FileSummary } from '../ledger/local/checkpoint.ts';
import { FILE_HEADER_BYTES } from '../ledger/local/file-header.ts';
import { SLOT_ROW_BYTES, summarise, Table, tablesOf } from '../ledger/local/file-index.ts';
import { RecordKind } from '../ledger/local/record.ts';
import type { Run } from '../ledger/local/run.ts';
import { firstIndexWhere } from '../sorted.ts';
import { FileWindow } from './file-window.ts';
import { findDamagedPage } from './ledger-file-scan.ts';
import { salvageRecords } from './salvage.ts';
import type { RecordVisitor, StoreFile } from './store-files.ts';

/** An adopted file's index leaves out the ledgers that were deleted by then, so it may have any number of runs. */
async function fitIndex(file: FileWindow, storeId: number, found: FileSummary): Promise<FileSummary | undefined> {
  for (let runCount = found.runCount; runCount > 0; runCount--) {
    const slotsStart = tablesOf({ ...found, runCount }).runs.end;
    const reachesEnd = (count: number): boolean => new Table(slotsStart, SLOT_ROW_BYTES, count).end >= file.size;
    const summary = { ...found, runCount, slotCount: firstIndexWhere(0, found.slotCount, reachesEnd) };
    if (tablesOf(summary).slots.end !== file.size) continue;
    if ((await findDamagedPage(file, storeId, summary)) === undefined) return summary;
  }
  return undefined;
}

async function study(
  file: FileWindow,
  storeId: number,
  number: number,
): Promise<{ summary: FileSummary | undefined; firstEntries: [LedgerId, number][] }> {
  const runs = new Map<LedgerId, Run>();
  // The index is the stretch at the end that holds no record.
  let dataEnd = file.size;
  const visitor: Pick<RecordVisitor, 'record' | 'lost'> = {
    record({ kind, ledgerId, entry, bytes }, _payload, position) {
      if (kind !== RecordKind.Entry) return;
      const run = runs.get(ledgerId) ?? { ledgerId, firstEntry: entry, slots: [] };
      runs.set(ledgerId, run);
      run.slots.push({ position, bytes });
    },
    lost({ position = 0 }) {
      dataEnd = position;
    },
  };
  await salvageRecords(file, FILE_HEADER_BYTES, file.size, visitor, true);
  const sorted = [...runs.values()].sort((a, b) => a.ledgerId - b.ledgerId);
  const summary = await fitIndex(file, storeId, summarise(number, dataEnd, sorted));
  return { summary, firstEntries: sorted.map(({ ledgerId, firstEntry }) => [ledgerId, firstEntry]) };
}

/** A rewritten file has a high number and old entries, so the order has to come from the ledgers that files share. */
function inOrderOfEntries(files: readonly StoreFile[], byLedger: Iterable<[number, StoreFile][]>): StoreFile[] {
  const earlier = new Map(files.map((file) => [file, new Set<StoreFile>()]));
  for (const runs of byLedger) {
    runs.sort(([a], [b]) => a - b);
    for (const [index, [, file]] of runs.entries()) {
      const before = runs[index - 1]?.[1];
      if (before) earlier.get(file)?.add(before);
    }
  }
  const ordered = new Set<StoreFile>();
  const waiting = [...files];
  while (waiting.length > 0) {
    const ready = waiting.findIndex((file) => [...(earlier.get(file) ?? [])].every((other) => ordered.has(other)));
    ordered.add(waiting.splice(Math.max(ready, 0), 1)[0] as StoreFile);
  }
  return [...ordered];
}

export async function summariseAgain(disk: Disk, storeId: number, files: readonly StoreFile[]): Promise<StoreFile[]> {
  const byLedger = new Map<LedgerId, [firstEntry: number, file: StoreFile][]>();
  const studied: StoreFile[] = [];
  for (const bare of files) {
    const { summary, firstEntries } = await FileWindow.use(disk, bare.path, (file) =>
      study(file, storeId, bare.number),
    );
    const file = { ...bare, summary };
    studied.push(file);
    for (const [ledgerId, firstEntry] of firstEntries) {
      const runs = byLedger.get(ledgerId) ?? [];
      runs.push([firstEntry, file]);
      byLedger.set(ledgerId, runs);
    }
  }
  return inOrderOfEntries(studied, byLedger.values());
}
