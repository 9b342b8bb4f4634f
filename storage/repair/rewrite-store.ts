import type { Progress } from '../inspect/findings.ts';
import type { LedgerCheck } from '../inspect/ledger-check.ts';
import type { RecordVisitor, StoreFile } from '../inspect/store-files.ts';
import { scanStore } from '../inspect/store-scan.ts';
import type { LedgerId } from '../ledger/ledger-store.ts';
import { type Checkpoint, type FileSummary, writeCheckpoint } from '../ledger/local/checkpoint.ts';
import { RecordKind } from '../ledger/local/record.ts';
import type { LedgerSummary } from '../log/ledger-summary.ts';
import { LedgerRebuild } from './ledger-rebuild.ts';
import { NewLedgerFiles } from './new-ledger-files.ts';
import type { RepairPlan } from './plan.ts';

export interface RewrittenStore {
  readonly checkpoint: Checkpoint;
  /** The summary of each rebuilt ledger's copy. */
  readonly copies: ReadonlyMap<LedgerCheck, LedgerSummary>;
}

function highest(numbers: readonly number[]): number {
  return numbers.reduce((max, number) => Math.max(max, number), 0);
}

/**
 * Writes into `directory` the ledger files and the checkpoint that, with the sound files as they are, make a sound store.
 * Its journal is a new one: what the old one held goes into ledger files.
 */
export async function rewriteStore(
  { survey, logs }: RepairPlan,
  directory: string,
  nowMs: number,
  progress: Progress,
): Promise<RewrittenStore> {
  const { layout } = survey;
  const { disk } = layout.paths;
  const numbersOf = (kind: StoreFile['kind']): number[] =>
    [...layout.files, ...layout.present].flatMap((file) => (file.kind === kind ? [file.number] : []));
  const firstNumber = Math.max(highest(numbersOf('ledgers')) + 1, layout.checkpoint?.nextFileNumber ?? 1);
  const output = new NewLedgerFiles(disk, directory, layout.storeId, firstNumber);

  let { idLimit } = survey;
  const rebuilds = new Map<LedgerId, LedgerRebuild>();
  for (const { log, rebuilt } of logs) {
    for (const check of rebuilt) {
      const rebuild = new LedgerRebuild(check, log.record?.epochs ?? [], ++idLimit, output.writerOf(idLimit));
      rebuilds.set(check.options.ledgerId, rebuild);
    }
  }
  const owned = [...[...survey.logs.values()].flatMap(({ ledgers }) => ledgers), ...survey.orphans];
  const intact = new Map(owned.map((check) => [check.options.ledgerId, check]));
  const rebuiltIds = [...rebuilds.keys()];

  const files: FileSummary[] = [];
  const visitorOf = (file: StoreFile): RecordVisitor | undefined => {
    const kept = survey.damagedFiles.has(file) ? undefined : file.summary;
    if (kept) files.push(kept);
    const holdsRebuilt = kept?.idRanges.some(([first, last]) => rebuiltIds.some((id) => first <= id && id <= last));
    if (kept && !holdsRebuilt) return undefined;
    return {
      wants: (id) => rebuilds.has(id) || (!kept && intact.has(id)),
      record({ kind, ledgerId, entry }, payload, position) {
        if (kind !== RecordKind.Entry) return;
        const rebuild = rebuilds.get(ledgerId);
        if (rebuild) rebuild.take(entry, payload, { file: file.path, position });
        else if (entry < (intact.get(ledgerId)?.nextEntry ?? 0)) output.add(ledgerId, entry, [payload]);
      },
      lost: () => {},
      damaged: () => {},
      noted: () => {},
    };
  };
  await scanStore(layout, visitorOf, async (doneBytes, totalBytes) => {
    files.push(...(await output.flush()));
    progress(doneBytes, totalBytes);
  });

  const copies = new Map<LedgerCheck, LedgerSummary>();
  for (const { log, newId, rebuilt, endOffset } of logs) {
    for (const check of rebuilt) {
      const reach = newId.startsWith('topic-') && check === log.ledgers.at(-1) ? endOffset : 0;
      copies.set(check, await (rebuilds.get(check.options.ledgerId) as LedgerRebuild).finish(nowMs, reach));
    }
  }
  files.push(...(await output.flush()));
  const journalGeneration = highest(numbersOf('journal')) + 1;
  const checkpoint = { storeId: layout.storeId, journalGeneration, idLimit, nextFileNumber: output.nextNumber, files };
  await writeCheckpoint(disk, directory, checkpoint);
  return { checkpoint, copies };
}
