import { createHash } from 'node:crypto';
import { checkFormatVersion, StorageError } from '../errors.ts';

/** Written last, so a backup that has one is whole. */
export const MANIFEST_FILE = 'manifest.json';
export const BACKUP_VERSION = 1;
/** The only names that a restore writes, whatever a manifest says. */
const FILE_PATH = /^(?:metadata\/data\.mdb|ledgers\/(?:checkpoint|\d{12}\.ledgers)|journal\/\d{12}\.journal)$/;

export interface BackupFile {
  readonly path: string;
  readonly bytes: number;
  readonly sha256: string;
}

export interface Manifest {
  /** Of the data directory that it was taken from. */
  readonly dataFormat: number;
  /** Everything acknowledged before this is in it. */
  readonly startedAt: string;
  /** How many findings `verify` had for the copy, which are those of its source. */
  readonly damageCount: number;
  readonly files: readonly BackupFile[];
}

const digestOf = (content: unknown): string => createHash('sha256').update(JSON.stringify(content)).digest('hex');

export function encodeManifest(content: Manifest): Buffer {
  const stored = { headraceBackup: BACKUP_VERSION, sha256: digestOf(content), content };
  return Buffer.from(`${JSON.stringify(stored, undefined, 1)}\n`);
}

function isSound({ dataFormat, startedAt, damageCount, files }: Partial<Manifest>): boolean {
  const isFile = (file: Partial<BackupFile> | null): boolean =>
    typeof file?.path === 'string' &&
    FILE_PATH.test(file.path) &&
    Number.isSafeInteger(file.bytes) &&
    typeof file.sha256 === 'string';
  if (!Array.isArray(files) || !files.every(isFile) || new Set(files.map(({ path }) => path)).size < files.length) {
    return false;
  }
  const isTime = typeof startedAt === 'string' && /^[\d:.TZ-]{24}$/.test(startedAt);
  return isTime && Number.isSafeInteger(dataFormat) && Number.isSafeInteger(damageCount);
}

/** Fails with `CORRUPT` or `NEWER_FORMAT`. */
export function decodeManifest(bytes: Buffer, path: string): Manifest {
  const damaged = (cause?: unknown): StorageError =>
    new StorageError('CORRUPT', `${path} is damaged; use another backup`, { cause });
  let stored: { headraceBackup?: unknown; sha256?: unknown; content?: Partial<Manifest> };
  let isIntact: boolean;
  try {
    stored = { ...JSON.parse(bytes.toString()) };
    isIntact = stored.sha256 === digestOf(stored.content ?? null);
  } catch (cause) {
    throw damaged(cause);
  }
  if (typeof stored.headraceBackup !== 'number') throw damaged();
  checkFormatVersion(path, stored.headraceBackup, BACKUP_VERSION);
  if (!isIntact || !isSound(stored.content ?? {})) throw damaged();
  return stored.content as Manifest;
}
