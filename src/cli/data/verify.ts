import { checkNotUnderRepair } from '../../../storage/data-directory.ts';
import { checkIsDataDirectory, whileLocked } from '../../../storage/inspect/offline-directory.ts';
import { examine } from '../../storage-tools/examine.ts';
import { reportOf, reportText } from '../../storage-tools/report.ts';
import { print, printJson } from '../output/print.ts';
import { progressOf } from '../output/progress.ts';
import type { Directories } from './settings.ts';

/** `headrace storage verify`. Resolves to whether the directory is sound. */
export async function verifyCommand(directories: Directories, { json }: { json?: boolean }): Promise<boolean> {
  const root = directories.dataDirectory;
  await checkIsDataDirectory(root);
  const examination = await whileLocked(root, 'read', async () => {
    checkNotUnderRepair(root);
    return examine(directories, progressOf('Checking'));
  });
  const report = reportOf(examination);
  if (json) printJson(report);
  else print(reportText(report));
  if (!json && !report.isSound) {
    const hint = examination.survey.layout.hasJournal ? '' : 'If the journal is elsewhere, give its --journal-dir.\n';
    print(`${hint}\`headrace storage repair --dry-run\` shows what a repair would give up.\n`);
  }
  return report.isSound;
}
