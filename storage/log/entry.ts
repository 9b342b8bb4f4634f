import { checkFormatVersion, StorageError } from '../errors.ts';
import { readInt32, readUint32, writeInt32, writeUint32 } from '../integers.ts';
import { readInt64, writeInt64 } from '../records/batch.ts';

/** The envelope that a log puts before each ledger entry. docs/storage-format.md has its layout. */
export const ENVELOPE_BYTES = 30;
const ENVELOPE_VERSION = 1;

export const EntryKind = { batch: 1, checkpoint: 2 } as const;
export const NO_CHECKPOINT = -1;

export interface Envelope {
  readonly kind: number;
  /** A batch or checkpoint larger than the store's entry limit is cut into consecutive entries. */
  readonly fragment: number;
  readonly fragmentCount: number;
  /** The first entry of the latest checkpoint that is whole once this entry is stored. Recovery starts there. */
  readonly checkpointEntry: number;
  readonly appendTimeMs: number;
  /** The size of the ledger's batches up to and including this one. */
  readonly cumulativeBytes: number;
}

export function encodeEnvelope(envelope: Envelope): Buffer {
  const bytes = Buffer.allocUnsafe(ENVELOPE_BYTES);
  bytes[0] = ENVELOPE_VERSION;
  bytes[1] = envelope.kind;
  writeUint32(bytes, envelope.fragment, 2);
  writeUint32(bytes, envelope.fragmentCount, 6);
  writeInt32(bytes, envelope.checkpointEntry, 10);
  writeInt64(bytes, envelope.appendTimeMs, 14);
  writeInt64(bytes, envelope.cumulativeBytes, 22);
  return bytes;
}

export function decodeEnvelope(entry: Buffer, ledgerId: number): Envelope {
  if (entry.length < ENVELOPE_BYTES) {
    throw new StorageError('CORRUPT', `an entry of ledger ${ledgerId} is shorter than its envelope`);
  }
  if (entry[0] !== ENVELOPE_VERSION) {
    checkFormatVersion(`an entry of ledger ${ledgerId}`, entry.readUInt8(0), ENVELOPE_VERSION);
  }
  return {
    kind: entry[1] as number,
    fragment: readUint32(entry, 2),
    fragmentCount: readUint32(entry, 6),
    checkpointEntry: readInt32(entry, 10),
    appendTimeMs: readInt64(entry, 14),
    cumulativeBytes: readInt64(entry, 22),
  };
}
