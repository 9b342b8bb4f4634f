import { readInt32, readUint32, writeInt32, writeUint32 } from '../../../integers.ts';

const TWO_TO_32 = 2 ** 32;

/** Exact for safe integers. Ids and lengths are never larger. */
export function readInt64(bytes: Buffer, position: number): number {
  return readInt32(bytes, position) * TWO_TO_32 + readUint32(bytes, position + 4);
}

export function writeInt64(bytes: Buffer, value: number, position: number): void {
  writeInt32(bytes, Math.floor(value / TWO_TO_32), position);
  writeUint32(bytes, value >>> 0, position + 4);
}
