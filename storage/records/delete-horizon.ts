import {
  attributesOf,
  BATCH_HEADER_BYTES,
  BATCH_LENGTH_OVERHEAD_BYTES,
  BatchField,
  maxTimestampOf,
  readInt64,
  writeInt64,
} from './batch.ts';
import { writeChecksum } from './batch-checksum.ts';
import { RecordScanner } from './record-scanner.ts';
import { varintBytes, writeVarint } from './varint.ts';

/** Kafka's attribute for a batch whose base timestamp is the time from which compaction may remove it. */
const HAS_DELETE_HORIZON = 0x40;
/** Some 35,000 years on, which keeps a timestamp's distance from it exact as a varint. */
const MAX_HORIZON_MS = 2 ** 50;

export function deleteHorizonOf(marker: Buffer): number | undefined {
  return attributesOf(marker) & HAS_DELETE_HORIZON ? readInt64(marker, BatchField.baseTimestamp) : undefined;
}

/** A copy of a marker that says when it may be removed. Its record reads as before, timestamp included. */
export function withDeleteHorizon(marker: Buffer, horizonMs: number): Buffer {
  const baseMs = Math.min(horizonMs, MAX_HORIZON_MS);
  const deltaMs = maxTimestampOf(marker) - baseMs;
  const scanner = new RecordScanner(marker, BATCH_HEADER_BYTES, marker.length);
  scanner.enterRecord();
  scanner.varlong();
  const rest = marker.subarray(scanner.position);

  const recordBytes = 1 + varintBytes(deltaMs) + rest.length;
  const stamped = Buffer.alloc(BATCH_HEADER_BYTES + varintBytes(recordBytes) + recordBytes);
  marker.copy(stamped, 0, 0, BATCH_HEADER_BYTES);
  const attributesPosition = writeVarint(stamped, recordBytes, BATCH_HEADER_BYTES);
  rest.copy(stamped, writeVarint(stamped, deltaMs, attributesPosition + 1));
  stamped.writeInt32BE(stamped.length - BATCH_LENGTH_OVERHEAD_BYTES, BatchField.length);
  stamped.writeUInt16BE(attributesOf(marker) | HAS_DELETE_HORIZON, BatchField.attributes);
  writeInt64(stamped, baseMs, BatchField.baseTimestamp);
  writeChecksum(stamped);
  return stamped;
}
