import { crc32c } from '../crc32c.ts';
import { BatchField } from './batch.ts';

/** The checksum covers everything from the attributes on. */
export function checksumOf(batch: Buffer): number {
  return crc32c(batch.subarray(BatchField.attributes));
}

export function writeChecksum(batch: Buffer): void {
  batch.writeUInt32BE(checksumOf(batch), BatchField.checksum);
}
