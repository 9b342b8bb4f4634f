import { crc32c } from '../checksum/crc32c.ts';
import type { Disk } from '../disk/disk.ts';
import { isStorageError } from '../errors.ts';
import type { LedgerId } from '../ledger/ledger-store.ts';
import type { FileSummary } from '../ledger/local/checkpoint.ts';
import { decodeFileHeader, FILE_HEADER_BYTES, type FileHeader } from '../ledger/local/file-header.ts';
import type { RecordHeader } from '../ledger/local/record.ts';
import type { FileWindow } from './file-window.ts';
import type { Place } from './findings.ts';

export interface StorePaths {
  readonly disk: Disk;
  readonly ledgers: string;
  readonly journal: string;
}

/** A file that holds entries, or should. */
export interface StoreFile {
  readonly kind: 'ledgers' | 'journal';
  readonly path: string;
  readonly number: number;
  /** Undefined if the file is missing. */
  readonly size: number | undefined;
  /** Of a ledger file, unless the checkpoint and the file's own index are both damaged. */
  readonly summary?: FileSummary | undefined;
}

/** Bytes that held records, and cannot be read. */
export interface Loss extends Place {
  readonly bytes: number;
  /** Set if nothing tells the length, so that `bytes` is only the most that it can be. */
  readonly isOpenEnded?: boolean;
  /** Set if it is one record, and a damaged header or an index says which. */
  readonly record?: { readonly ledgerId: LedgerId; readonly entry: number; readonly isCertain: boolean };
  /** The payload of that record, as it is now. */
  readonly remains?: Buffer;
}

/** Is told what a file holds, in order. */
export interface RecordVisitor {
  /** The entries of other ledgers may be left unread. */
  wants(ledgerId: LedgerId): boolean;
  /** `mayBeDeleted` if the index that would say so could not be read. */
  record(record: RecordHeader, payload: Buffer, position: number, mayBeDeleted: boolean): void;
  lost(loss: Loss): void;
  damaged(problem: string, position?: number, bytes?: number): void;
  noted(problem: string, position?: number): void;
}

/** Undefined if it is damaged. A version that only a flipped bit has raised is damage too, and not a newer format. */
export async function readFileHeader(file: FileWindow, magic: string): Promise<FileHeader | undefined> {
  const bytes = await file.read(0, FILE_HEADER_BYTES);
  try {
    return decodeFileHeader(magic, bytes, file.path);
  } catch (error) {
    const isSound = crc32c(bytes.subarray(0, -4)) === bytes.readUInt32BE(FILE_HEADER_BYTES - 4);
    if (isSound || !isStorageError(error, 'NEWER_FORMAT')) throw error;
    return undefined;
  }
}
