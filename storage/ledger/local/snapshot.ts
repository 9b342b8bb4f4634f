import { encodeCheckpoint } from './checkpoint.ts';
import type { FileHold } from './file-hold.ts';
import type { StoreParts } from './mover.ts';

/** The store as `kill -9` would have left it at one moment. The bytes that it names stay as they are until its release. */
export interface StoreSnapshot {
  readonly checkpoint: Buffer;
  readonly journalDirectory: string;
  /** How much of each journal file belongs to it. */
  readonly journal: readonly { readonly generation: number; readonly bytes: number }[];
  readonly hold: Pick<FileHold, 'isCostly' | 'release'>;
}

/** Waits for nothing: every append that has resolved is written, and the two lists of files change in one step. */
export function takeSnapshot({ settings, context, journalFiles, reader, ids }: StoreParts): StoreSnapshot {
  const { all, hold } = journalFiles;
  const files = reader.ledgerFiles.map(({ summary }) => summary);
  hold.take([...reader.ledgerFiles, ...all].map(({ path }) => path));
  const checkpoint = encodeCheckpoint({
    storeId: context.storeId,
    journalGeneration: (all[0] ?? journalFiles.active).generation,
    idLimit: ids.limit,
    nextFileNumber: files.reduce((highest, { number }) => Math.max(highest, number), 0) + 1,
    files,
  });
  const journal = all.map(({ generation, end }) => ({ generation, bytes: end }));
  return { checkpoint, journalDirectory: settings.journalDirectory, journal, hold };
}
