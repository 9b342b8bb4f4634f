import { createRequire } from 'node:module';
import { crc32c } from '../../checksum/crc32c.ts';
import { StorageError } from '../../errors.ts';

const { Parser } = createRequire(import.meta.url)('binary-parser') as typeof import('binary-parser', { with: {
  'resolution-mode': 'require',
}});

export const FORMAT_VERSION = 1;
export const FILE_HEADER_BYTES = 24;
const CHECKSUM_AT = 20;

/** Journal and ledger files share a magic number, because the first can become the second without being rewritten. */
export const RECORDS_MAGIC = 'HRLR';
export const CHECKPOINT_MAGIC = 'HRLC';

export interface FileHeader {
  /** Random, and the same in all files of a store. */
  readonly storeId: number;
  readonly generation: number;
}

interface ParsedHeader {
  readonly magic: string;
  readonly version: number;
  readonly storeId: number;
  readonly generation: bigint;
  readonly checksum: number;
}

const parser = new Parser()
  .string('magic', { length: 4 })
  .uint32be('version')
  .uint32be('storeId')
  .uint64be('generation')
  .uint32be('checksum');

export function encodeFileHeader(magic: string, header: FileHeader): Buffer {
  const bytes = Buffer.alloc(FILE_HEADER_BYTES);
  bytes.write(magic, 0, 'latin1');
  bytes.writeUInt32BE(FORMAT_VERSION, 4);
  bytes.writeUInt32BE(header.storeId, 8);
  bytes.writeBigUInt64BE(BigInt(header.generation), 12);
  bytes.writeUInt32BE(crc32c(bytes.subarray(0, CHECKSUM_AT)), CHECKSUM_AT);
  return bytes;
}

/** Then the header was written in this format, and its version has been damaged. */
function isOnlyVersionChanged(bytes: Buffer, { checksum }: ParsedHeader): boolean {
  const mended = Buffer.from(bytes.subarray(0, CHECKSUM_AT));
  mended.writeUInt32BE(FORMAT_VERSION, 4);
  return crc32c(mended) === checksum;
}

/** Undefined if the header is short or damaged. Throws `NEWER_FORMAT`. */
export function decodeFileHeader(magic: string, bytes: Buffer, path: string): FileHeader | undefined {
  if (bytes.length < FILE_HEADER_BYTES) return undefined;
  const header: ParsedHeader = parser.parse(bytes);
  if (header.magic !== magic) return undefined;
  // Before the checksum, which a later format may keep elsewhere.
  if (header.version > FORMAT_VERSION && !isOnlyVersionChanged(bytes, header)) {
    throw new StorageError(
      'NEWER_FORMAT',
      `${path} has format version ${header.version}, and this release reads up to ${FORMAT_VERSION}. Upgrade Headrace`,
    );
  }
  if (header.checksum !== crc32c(bytes.subarray(0, CHECKSUM_AT))) return undefined;
  return { storeId: header.storeId, generation: Number(header.generation) };
}

/** Starts a checksum from numbers that are not stored beside it, so that bytes in the wrong place cannot pass. */
export function checksumSeed(...numbers: number[]): number {
  const bytes = Buffer.allocUnsafe(6 * numbers.length);
  for (const [index, number] of numbers.entries()) bytes.writeUIntBE(number, 6 * index, 6);
  return crc32c(bytes);
}
