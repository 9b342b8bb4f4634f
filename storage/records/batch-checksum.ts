import { crc32c } from '../checksum/crc32c.ts';
import { writeUint32 } from '../integers.ts';
import { BatchField } from './batch.ts';

/** The checksum covers everything from the attributes on. */
export function checksumOf(batch: Buffer): number {
  return crc32c(batch.subarray(BatchField.attributes));
}

export function writeChecksum(batch: Buffer): void {
  writeUint32(batch, checksumOf(batch), BatchField.checksum);
}
