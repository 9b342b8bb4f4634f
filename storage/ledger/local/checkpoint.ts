import { join } from 'node:path';
import { crc32c } from '../../checksum/crc32c.ts';
import type { Disk } from '../../disk/disk.ts';
import { corruption } from './failures.ts';
import { CHECKPOINT_MAGIC, decodeFileHeader, encodeFileHeader, FILE_HEADER_BYTES } from './file-header.ts';
import { CHECKPOINT_NAME } from './file-names.ts';

const TOTALS_BYTES = 16;
const SUMMARY_BYTES = 27;
const ID_BYTES = 6;

/** What is known about a ledger file without opening it. */
export interface FileSummary {
  readonly number: number;
  /** Where the records end and the index starts. */
  readonly dataEnd: number;
  readonly runCount: number;
  readonly slotCount: number;
  /** Inclusive ranges that cover every ledger in the file, and maybe others. */
  readonly idRanges: readonly (readonly [number, number])[];
  /** The size of the records of ledgers that are not deleted. */
  liveBytes: number;
  /** A bit for each run, set if its ledger is deleted. Empty while none is. */
  deletedRuns: Buffer;
}

/** The one file that is ever replaced. Replacing it is what commits a flush or a rewrite. */
export interface Checkpoint {
  readonly storeId: number;
  /** The first journal file to replay. */
  readonly journalGeneration: number;
  readonly idLimit: number;
  readonly nextFileNumber: number;
  /** In the order of their entries: a ledger's earlier entries are never in a later file. */
  readonly files: readonly FileSummary[];
}

export async function writeCheckpoint(disk: Disk, directory: string, checkpoint: Checkpoint): Promise<void> {
  const bytes = encodeCheckpoint(checkpoint);
  const path = join(directory, CHECKPOINT_NAME);
  const draftPath = `${path}.new`;
  await disk.remove(draftPath);
  const draft = await disk.open(draftPath, 'create');
  try {
    await draft.write([bytes], 0);
    await draft.sync();
  } finally {
    await draft.close();
  }
  // The names of new ledger files must be on disk before the checkpoint that lists them can be.
  await disk.syncDirectory(directory);
  await disk.rename(draftPath, path);
  await disk.syncDirectory(directory);
}

export async function readCheckpoint(disk: Disk, directory: string): Promise<Checkpoint> {
  const path = join(directory, CHECKPOINT_NAME);
  const file = await disk.open(path, 'read');
  try {
    const bytes = Buffer.allocUnsafe(await file.size());
    return decodeCheckpoint(bytes.subarray(0, await file.read(bytes, 0)), path);
  } finally {
    await file.close();
  }
}

export function encodeCheckpoint({ storeId, journalGeneration, idLimit, nextFileNumber, files }: Checkpoint): Buffer {
  const header = encodeFileHeader(CHECKPOINT_MAGIC, { storeId, generation: journalGeneration });
  const totals = Buffer.alloc(TOTALS_BYTES);
  totals.writeUIntBE(idLimit, 0, 6);
  totals.writeUIntBE(nextFileNumber, 6, 6);
  totals.writeUInt32BE(files.length, 12);
  const bytes = Buffer.concat([header, totals, ...files.map(encodeSummary), Buffer.alloc(4)]);
  bytes.writeUInt32BE(crc32c(bytes.subarray(FILE_HEADER_BYTES, -4)), bytes.length - 4);
  return bytes;
}

function encodeSummary(file: FileSummary): Buffer {
  const bytes = Buffer.allocUnsafe(SUMMARY_BYTES + 2 * ID_BYTES * file.idRanges.length + file.deletedRuns.length);
  bytes.writeUIntBE(file.number, 0, 6);
  bytes.writeUInt32BE(file.dataEnd, 6);
  bytes.writeUInt32BE(file.runCount, 10);
  bytes.writeUInt32BE(file.slotCount, 14);
  bytes.writeUInt32BE(file.liveBytes, 18);
  bytes.writeUInt32BE(file.deletedRuns.length, 22);
  let position = bytes.writeUInt8(file.idRanges.length, 26);
  for (const id of file.idRanges.flat()) position = bytes.writeUIntBE(id, position, ID_BYTES);
  file.deletedRuns.copy(bytes, position);
  return bytes;
}

export function decodeCheckpoint(bytes: Buffer, path: string): Checkpoint {
  const header = decodeFileHeader(CHECKPOINT_MAGIC, bytes, path);
  if (header === undefined) throw corruption(path, 0, 'the header is not that of a checkpoint');
  const body = bytes.subarray(FILE_HEADER_BYTES, -4);
  if (body.length < TOTALS_BYTES || crc32c(body) !== bytes.readUInt32BE(bytes.length - 4)) {
    throw corruption(path, FILE_HEADER_BYTES, 'the checksum does not match');
  }
  const files: FileSummary[] = [];
  let position = TOTALS_BYTES;
  while (files.length < body.readUInt32BE(12)) {
    const file = decodeSummary(body.subarray(position));
    if (file === undefined) throw corruption(path, FILE_HEADER_BYTES + position, 'a summary is cut short');
    files.push(file);
    position += SUMMARY_BYTES + 2 * ID_BYTES * file.idRanges.length + file.deletedRuns.length;
  }
  return {
    storeId: header.storeId,
    journalGeneration: header.generation,
    idLimit: body.readUIntBE(0, 6),
    nextFileNumber: body.readUIntBE(6, 6),
    files,
  };
}

function decodeSummary(bytes: Buffer): FileSummary | undefined {
  if (bytes.length < SUMMARY_BYTES) return undefined;
  if (bytes.length < SUMMARY_BYTES + 2 * ID_BYTES * bytes.readUInt8(26) + bytes.readUInt32BE(22)) return undefined;
  const idRanges: [number, number][] = [];
  let position = SUMMARY_BYTES;
  for (; idRanges.length < bytes.readUInt8(26); position += 2 * ID_BYTES) {
    idRanges.push([bytes.readUIntBE(position, ID_BYTES), bytes.readUIntBE(position + ID_BYTES, ID_BYTES)]);
  }
  return {
    number: bytes.readUIntBE(0, 6),
    dataEnd: bytes.readUInt32BE(6),
    runCount: bytes.readUInt32BE(10),
    slotCount: bytes.readUInt32BE(14),
    liveBytes: bytes.readUInt32BE(18),
    idRanges,
    deletedRuns: bytes.subarray(position, position + bytes.readUInt32BE(22)),
  };
}
