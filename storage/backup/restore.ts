import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { DATA_FORMAT_VERSION, foldersOf, LOCK_FILE, writeFormat } from '../data-directory.ts';
import { nodeDisk } from '../disk/node-disk.ts';
import { PRIVATE_MODE } from '../disk/private-mode.ts';
import { checkFormatVersion, StorageError } from '../errors.ts';
import { copyFile } from '../inspect/copy-file.ts';
import type { Progress } from '../inspect/findings.ts';
import { type DirectoryOptions, pathsOf, whileLocked } from '../inspect/offline-directory.ts';
import { ToolRefusal } from '../inspect/tool-refusal.ts';
import { checkEmpty, isInside } from './empty-directory.ts';
import { type BackupFile, decodeManifest, MANIFEST_FILE, type Manifest } from './manifest.ts';
import { noteRestoredJournal, RESTORED_FILE } from './restored-journal.ts';

const NEVER_OVER_DATA = 'a restore never writes over anything, so give a new or empty directory';

const damaged = (path: string, problem: string): StorageError =>
  new StorageError('CORRUPT', `the backup is damaged: ${path} ${problem}; use another`);

/** Checks too that each file is there, with its size. */
async function readManifest(backup: string): Promise<Manifest> {
  const path = join(backup, MANIFEST_FILE);
  if (!existsSync(path))
    throw new ToolRefusal(`${backup} has no ${MANIFEST_FILE}, so it is no backup, or one that was cut short`);
  const manifest = decodeManifest(await readFile(path), path);
  checkFormatVersion(`the data in ${backup}`, manifest.dataFormat, DATA_FORMAT_VERSION);
  for (const { path: name, bytes } of manifest.files) {
    const file = join(backup, name);
    if (!existsSync(file)) throw damaged(file, 'is missing');
    const { size } = await stat(file);
    if (size !== bytes) throw damaged(file, `has ${size} bytes, and had ${bytes}`);
  }
  return manifest;
}

async function readFiles(
  backup: string,
  { files }: Manifest,
  progress: Progress,
  targetOf?: (file: BackupFile) => string,
): Promise<void> {
  const totalBytes = files.reduce((sum, { bytes }) => sum + bytes, 0);
  let doneBytes = 0;
  const onPiece = (bytes: number): void => {
    doneBytes += bytes;
    progress(doneBytes, totalBytes);
  };
  for (const file of files) {
    const path = join(backup, file.path);
    const { sha256 } = await copyFile(path, targetOf?.(file), { onPiece });
    if (sha256 !== file.sha256) throw damaged(path, 'fails its checksum');
  }
}

/** Reads all of a backup, and writes nothing. */
export async function checkBackup(backup: string, progress: Progress): Promise<Manifest> {
  const manifest = await readManifest(resolve(backup));
  await readFiles(resolve(backup), manifest, progress);
  return manifest;
}

/** The `format` file comes last, and without it no broker takes the directory. */
export async function restoreBackup(from: string, options: DirectoryOptions, progress: Progress): Promise<Manifest> {
  const [backup, root] = [resolve(from), resolve(options.dataDirectory)];
  const manifest = await readManifest(backup);
  const folders: Record<string, string> = { ...foldersOf(root), journal: pathsOf(options).journal };
  const targetOf = ({ path }: BackupFile): string => join(folders[dirname(path)] as string, basename(path));
  const checkAllEmpty = async (): Promise<void> => {
    for (const path of [root, folders.journal as string]) {
      if (await isInside(path, backup)) throw new ToolRefusal(`${path} is inside the backup; restore it elsewhere`);
      await checkEmpty(path, NEVER_OVER_DATA, [LOCK_FILE]);
    }
  };
  await checkAllEmpty();
  await nodeDisk.makeDirectory(root);
  await whileLocked(root, 'change', async () => {
    await checkAllEmpty();
    try {
      await mkdir(foldersOf(root).metadata, PRIVATE_MODE);
      for (const folder of Object.values(folders)) await nodeDisk.makeDirectory(folder);
      await readFiles(backup, manifest, progress, targetOf);
      await noteRestoredJournal(options);
      for (const folder of [...Object.values(folders), root]) await nodeDisk.syncDirectory(folder);
    } catch (error) {
      await rm(join(root, RESTORED_FILE), { force: true });
      for (const file of manifest.files) await rm(targetOf(file), { force: true });
      for (const folder of Object.values(foldersOf(root))) await rm(folder, { recursive: true, force: true });
      throw error;
    }
    await writeFormat(root);
  });
  return manifest;
}
