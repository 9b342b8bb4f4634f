import { existsSync } from 'node:fs';
import { chmod, mkdir, rm, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { checkNotUnderRepair, DATA_FORMAT_VERSION, foldersOf } from '../data-directory.ts';
import { nodeDisk } from '../disk/node-disk.ts';
import { PRIVATE_MODE } from '../disk/private-mode.ts';
import { writeSyncedFile } from '../disk/write-file.ts';
import { copyFile } from '../inspect/copy-file.ts';
import { Findings, type Progress } from '../inspect/findings.ts';
import {
  checkIsDataDirectory,
  type DirectoryOptions,
  pathsOf,
  tryLockDirectory,
} from '../inspect/offline-directory.ts';
import { readStoreLayout } from '../inspect/store-layout.ts';
import { ToolRefusal } from '../inspect/tool-refusal.ts';
import { decodeCheckpoint } from '../ledger/local/checkpoint.ts';
import { CHECKPOINT_NAME, numberedPath } from '../ledger/local/file-names.ts';
import { DATA_FILE } from '../metadata/lmdb/database.ts';
import { writeDatabase } from '../metadata/lmdb/write-database.ts';
import { checkEmpty, isInside } from './empty-directory.ts';
import type { Grant } from './exchange.ts';
import { reachesGrant } from './journal-check.ts';
import { type BackupFile, encodeManifest, MANIFEST_FILE, type Manifest } from './manifest.ts';
import { SnapshotRequest } from './request.ts';

/** A broker answers within a second, once it has replayed its journal. */
const ANSWER_TIMEOUT_MS = 60_000;
/** How often to look whether the broker has stopped instead. */
const LOCK_RETRY_MS = 1000;

export interface BackupOptions extends DirectoryOptions {
  readonly target: string;
  readonly progress: Progress;
  /** Is given the finished copy, and resolves to how much damage it has. */
  countDamage(copy: string): Promise<number>;
}

interface Source {
  readonly folder: 'metadata' | 'ledgers' | 'journal';
  readonly path: string;
  readonly bytes?: number;
}

/** A file that is missing is left out. The copy then has the same damage as its source, and says so. */
async function copyAll(
  sources: readonly Source[],
  options: BackupOptions,
  onPiece?: () => unknown,
): Promise<BackupFile[]> {
  const present = sources.filter(({ path }) => existsSync(path));
  let [doneBytes, totalBytes] = [0, 0];
  for (const { path, bytes } of present) totalBytes += bytes ?? (await stat(path)).size;
  const files: BackupFile[] = [];
  for (const { folder, path: from, bytes } of present) {
    const path = `${folder}/${basename(from)}`;
    const copied = await copyFile(from, join(options.target, path), {
      bytes,
      onPiece(pieceBytes) {
        doneBytes += pieceBytes;
        options.progress(doneBytes, totalBytes);
        return onPiece?.();
      },
    });
    files.push({ path, ...copied });
  }
  return files;
}

async function copyStopped(options: BackupOptions): Promise<BackupFile[]> {
  checkNotUnderRepair(options.dataDirectory);
  const paths = pathsOf(options);
  const layout = await readStoreLayout(paths, new Findings());
  if (!layout.hasJournal)
    throw new ToolRefusal(`${paths.journal} has no journal of this store; give its --journal-dir`);
  const sources: Source[] = [
    { folder: 'metadata', path: paths.metadataFile },
    { folder: 'ledgers', path: join(paths.ledgers, CHECKPOINT_NAME) },
    ...layout.files.map(({ kind, path }) => ({ folder: kind, path })),
  ];
  return copyAll(sources, options);
}

async function copyGranted(grant: Grant, request: SnapshotRequest, options: BackupOptions): Promise<BackupFile[]> {
  const { target } = options;
  const checkpoint = Buffer.from(grant.checkpoint, 'base64');
  await writeDatabase(join(target, 'metadata'), request.metadataPairs());
  await writeSyncedFile(nodeDisk, join(target, 'ledgers', CHECKPOINT_NAME), [checkpoint]);
  const made: BackupFile[] = [];
  for (const path of [`metadata/${DATA_FILE}`, `ledgers/${CHECKPOINT_NAME}`]) {
    made.push({ path, ...(await copyFile(join(target, path), undefined)) });
  }

  // The broker's own path means nothing outside its container, so the usual place is tried first.
  const { ledgers, journal: usual } = pathsOf(options);
  const hasAll = (directory: string): boolean =>
    grant.journal.every(({ generation }) => existsSync(numberedPath(directory, generation, 'journal')));
  const journal = options.journalDirectory === undefined && !hasAll(usual) ? grant.journalDirectory : usual;
  if (!hasAll(journal)) throw new ToolRefusal(`the broker's journal is not in ${journal}; give its --journal-dir`);
  const sources: Source[] = [
    ...decodeCheckpoint(checkpoint, "the broker's answer").files.map(({ number }): Source => {
      return { folder: 'ledgers', path: numberedPath(ledgers, number, 'ledgers') };
    }),
    ...grant.journal.map(({ generation, bytes }): Source => {
      return { folder: 'journal', path: numberedPath(journal, generation, 'journal'), bytes };
    }),
  ];
  const copied = await copyAll(sources, options, () => request.keepAlive());
  if (!(await reachesGrant(pathsOf({ dataDirectory: target }), grant))) {
    const remedy = `the broker has it in ${grant.journalDirectory}, so check --journal-dir, and then the disk`;
    throw new ToolRefusal(`the journal in ${journal} lacks what the broker has written; ${remedy}`);
  }
  return [...made, ...copied];
}

async function copyStore(options: BackupOptions): Promise<BackupFile[]> {
  const root = resolve(options.dataDirectory);
  let request: SnapshotRequest | undefined;
  try {
    for (let waitedMs = 0; waitedMs < ANSWER_TIMEOUT_MS; waitedMs += LOCK_RETRY_MS) {
      const unlock = await tryLockDirectory(root, 'read');
      if (unlock) return await copyStopped(options).finally(unlock);
      const asked = request ?? (await SnapshotRequest.make(root));
      request = asked;
      const grant = await asked.awaitGrant(LOCK_RETRY_MS);
      // Whatever came of the copy, it counts only if the snapshot was held to the end.
      if (grant) return await copyGranted(grant, asked, options).finally(() => asked.keepAlive());
    }
    throw new ToolRefusal(`${root} is in use, but no broker answers; it may be frozen, or of an earlier release`);
  } finally {
    await request?.end();
  }
}

/** Copies a single node, running or stopped, into an empty directory. */
export async function takeBackup(options: BackupOptions): Promise<Manifest> {
  const target = resolve(options.target);
  await checkIsDataDirectory(options.dataDirectory);
  if (await isInside(target, options.dataDirectory)) {
    throw new ToolRefusal(`${target} is inside the data directory; a backup belongs elsewhere`);
  }
  await checkEmpty(target, 'give a new or empty directory');
  const startedAt = new Date().toISOString();
  const isNew = !existsSync(target);
  await nodeDisk.makeDirectory(target);
  if (isNew) await chmod(target, PRIVATE_MODE);
  // With these folders and no `format` file it is refused as a data directory. And of two commands only one makes them.
  const folders = Object.values(foldersOf(target));
  for (const folder of folders) await mkdir(folder, PRIVATE_MODE);
  try {
    const files = await copyStore({ ...options, target });
    const manifest = {
      dataFormat: DATA_FORMAT_VERSION,
      startedAt,
      damageCount: await options.countDamage(target),
      files,
    };
    const draft = join(target, `${MANIFEST_FILE}.new`);
    await writeSyncedFile(nodeDisk, draft, [encodeManifest(manifest)]);
    for (const folder of [...folders, target]) await nodeDisk.syncDirectory(folder);
    await nodeDisk.rename(draft, join(target, MANIFEST_FILE));
    await nodeDisk.syncDirectory(target);
    return manifest;
  } catch (error) {
    for (const path of isNew ? [target] : folders) await rm(path, { recursive: true, force: true });
    throw error;
  }
}
