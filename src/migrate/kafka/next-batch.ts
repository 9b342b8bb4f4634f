import { Codec, codecOf, endOffsetOf, recordCountOf } from '../../../storage/records/batch.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { committedBatches } from './client/committed-batches.ts';
import type { Fetched } from './client/partitions.ts';
import { appendRun, type Run } from './progress.ts';

/** Records grow a little when batches are joined, and the result should still fit `max.message.bytes`. */
const FULLNESS = 7 / 8;
const MAX_RECORDS = 20_000;
/** Of keys, values and headers, uncompressed. The record that passes it is the last. */
const MAX_BYTES = 8 * 1024 * 1024;
/** What a header costs in memory, besides its text. */
const HEADER_OVERHEAD_BYTES = 32;
/** A batch holds its timestamps as distances from the first, which are exact up to here. */
const MAX_TIMESTAMP_DISTANCE_MS = 2 ** 50;

export interface Taken {
  readonly records: NewRecord[];
  /** Their source offsets. */
  readonly runs: Run[];
  /** The source offset to go on from. */
  next: number;
  /** That of the first batch that was compressed. */
  codec: number;
}

function bytesOf({ key, value, headers }: NewRecord): number {
  let bytes = (key?.length ?? 0) + (value?.length ?? 0);
  for (const header of headers) bytes += HEADER_OVERHEAD_BYTES + header.name.length + (header.value?.length ?? 0);
  return bytes;
}

/** The committed records from `position` on, as many as make one batch in the target. */
export async function takeRecords(fetched: Fetched, position: number, fetchBytes: number): Promise<Taken> {
  const taken: Taken = { records: [], runs: [], next: position, codec: Codec.none };
  let bytes = 0;
  let sourceBytes = 0;
  for (const { batch, isVisible } of committedBatches(fetched)) {
    if (isVisible) sourceBytes += batch.length;
    if (taken.records.length > 0 && sourceBytes > fetchBytes * FULLNESS) break;
    const records = isVisible && recordCountOf(batch) > 0 ? await readAnyRecords(batch) : [];
    for (const stored of records) {
      const { offset, timestampMs } = stored;
      if (offset < position) continue;
      const distanceMs = Math.abs(timestampMs - (taken.records[0]?.timestampMs ?? timestampMs));
      if (taken.records.length === MAX_RECORDS || bytes >= MAX_BYTES || distanceMs > MAX_TIMESTAMP_DISTANCE_MS) {
        return { ...taken, next: offset };
      }
      const record = { timestampMs, key: stored.key, value: stored.value, headers: stored.headers() };
      taken.records.push(record);
      appendRun(taken.runs, [offset, 1]);
      bytes += bytesOf(record);
      if (taken.codec === Codec.none) taken.codec = codecOf(batch);
    }
    taken.next = Math.max(taken.next, endOffsetOf(batch));
  }
  return taken;
}
