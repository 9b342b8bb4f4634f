import { resolve } from 'node:path';
import type { Manifest } from '../../../storage/backup/manifest.ts';
import { checkBackup, restoreBackup } from '../../../storage/backup/restore.ts';
import { takeBackup } from '../../../storage/backup/take-backup.ts';
import { counted } from '../../printable.ts';
import { examine } from '../../storage-tools/examine.ts';
import { reportOf, reportText } from '../../storage-tools/report.ts';
import { print } from '../output/print.ts';
import { progressOf } from '../output/progress.ts';
import type { Directories } from './settings.ts';

function describe({ files, startedAt }: Manifest): string {
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  return `${counted(files.length, 'file')} of ${bytes} bytes, with all that was acknowledged before ${startedAt}`;
}

/** `headrace backup`. Resolves to whether the data is sound. */
export async function backupCommand(directories: Directories, target: string): Promise<boolean> {
  const countDamage = async (copy: string): Promise<number> => {
    const report = reportOf(await examine({ dataDirectory: copy }, progressOf('Checking')));
    if (!report.isSound) print(reportText(report));
    return report.damageCount;
  };
  const manifest = await takeBackup({ ...directories, target, progress: progressOf('Copying'), countDamage });
  print(`Backed up to ${resolve(target)}: ${describe(manifest)}.\n`);
  if (manifest.damageCount > 0)
    print('The copy is whole, but the data is damaged. Run `headrace storage verify` on its source.\n');
  return manifest.damageCount === 0;
}

/** `headrace restore`. Without directories it only checks the backup. Resolves to whether the data is sound. */
export async function restoreCommand(backup: string, directories: Directories | undefined): Promise<boolean> {
  const manifest = directories
    ? await restoreBackup(backup, directories, progressOf('Restoring'))
    : await checkBackup(backup, progressOf('Checking'));
  const outcome = directories ? `Restored to ${resolve(directories.dataDirectory)}` : 'The backup is whole';
  print(`${outcome}: ${describe(manifest)}.\n`);
  if (manifest.damageCount > 0)
    print('Its data was damaged when it was taken. Run `headrace storage repair` after a restore.\n');
  return manifest.damageCount === 0;
}
