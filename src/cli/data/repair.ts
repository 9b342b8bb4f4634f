import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { checkRestoredJournal } from '../../../storage/backup/restored-journal.ts';
import { Findings } from '../../../storage/inspect/findings.ts';
import { checkIsDataDirectory, pathsOf, whileLocked } from '../../../storage/inspect/offline-directory.ts';
import { readStoreLayout } from '../../../storage/inspect/store-layout.ts';
import { ToolRefusal } from '../../../storage/inspect/tool-refusal.ts';
import { finishRepair, isUnderRepair, repair } from '../../../storage/repair/repair.ts';
import { createLogger } from '../../logging.ts';
import { type Examination, examine } from '../../storage-tools/examine.ts';
import { consequencesOf, reportOf, reportText } from '../../storage-tools/report.ts';
import { confirm } from '../output/confirm.ts';
import { print } from '../output/print.ts';
import { progressOf } from '../output/progress.ts';
import type { Directories } from './settings.ts';

export interface RepairFlags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/** Taking the wrong directory for a lost journal would give up all that is in the right one. */
async function checkJournal({ survey: { layout } }: Examination, directories: Directories): Promise<void> {
  if (layout.hasJournal) return;
  const { journal } = pathsOf(directories);
  const usual = pathsOf({ dataDirectory: directories.dataDirectory });
  if (usual.journal !== journal && (await readStoreLayout(usual, new Findings())).hasJournal) {
    const remedy = 'leave out --journal-dir, or move that journal there';
    throw new ToolRefusal(`this store has a journal in ${usual.journal}, and none in ${journal}; ${remedy}`);
  }
  const isEmpty = existsSync(journal) && layout.present.every(({ kind }) => kind !== 'journal');
  if (isEmpty && directories.journalDirectory !== undefined) return;
  const problem = existsSync(journal) ? 'has no journal of this store' : 'does not exist';
  throw new ToolRefusal(
    `${journal} ${problem}; give the store's --journal-dir, or if that is lost, an empty directory`,
  );
}

/** Files that root had made would be of no use to a broker that runs as someone else. */
async function checkOwner(root: string): Promise<void> {
  const { uid } = await stat(`${root}/format`);
  if (process.getuid?.() === 0 && uid !== 0)
    throw new ToolRefusal(`${root} belongs to user ${uid}; repair it as that user`);
}

/** Resolves to the folder with the originals, or to whether the directory is sound if nothing was changed. */
async function repairLocked(directories: Directories, flags: RepairFlags): Promise<string | boolean> {
  const options = { ...directories, logger: createLogger('warn', process.stderr), progress: progressOf('Repairing') };
  if (isUnderRepair(directories.dataDirectory)) {
    print(`An earlier repair was cut short. ${flags.dryRun ? 'A repair will finish it.' : 'Finishing it.'}\n`);
    return flags.dryRun ? false : finishRepair(options);
  }
  await checkRestoredJournal(directories);
  const examination = await examine(directories, progressOf('Checking'));
  await checkJournal(examination, directories);
  const findings = reportOf(examination);
  if (findings.isSound) {
    print(`${reportText(findings)}There is nothing to repair.\n`);
    return true;
  }
  const consequences = consequencesOf(examination);
  const lines = consequences.length > 0 ? consequences : ['give up nothing'];
  const report = `${reportText(findings)}A repair will:\n${lines.map((line) => `  ${line}\n`).join('')}`;
  print(report);
  if (flags.dryRun) return false;
  if (!flags.yes) await confirm('repair it');
  return repair(examination.plan, { followUps: examination.followUps, report }, options);
}

/** `headrace storage repair`. Resolves to whether the directory is now sound. */
export async function repairCommand(directories: Directories, flags: RepairFlags): Promise<boolean> {
  const root = directories.dataDirectory;
  await checkIsDataDirectory(root);
  if (!flags.dryRun) await checkOwner(root);
  return whileLocked(root, flags.dryRun ? 'read' : 'change', async () => {
    const outcome = await repairLocked(directories, flags);
    if (typeof outcome === 'boolean') return outcome;
    const report = reportOf(await examine(directories, progressOf('Checking')));
    print(`Repaired. The originals are in ${outcome}, which you may delete.\n${reportText(report)}`);
    return report.isSound;
  });
}
