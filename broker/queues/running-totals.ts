import { isStorageError } from '../../storage/errors.ts';
import type { Log } from '../../storage/log/log.ts';
import { encodeNumbers, NumberReader } from '../../storage/number-list.ts';
import { leaderEpochOf } from '../../storage/records/batch.ts';
import type { NewRecord } from '../../storage/records/record.ts';
import { readRecords } from '../../storage/records/record-reader.ts';

/** On the first record of a batch: how many records, and value bytes, were appended before it in the log's epoch. */
const TOTAL_HEADER = 'sum';
const TOTAL_HEADER_BYTES = Buffer.from(TOTAL_HEADER);

export function withRunningTotal(records: readonly NewRecord[], count: number, bytes: number): NewRecord[] {
  const { timestampMs, key, value, headers } = records[0] as NewRecord;
  const total = { name: TOTAL_HEADER, value: encodeNumbers([count, bytes]) };
  return records.with(0, { timestampMs, key, value, headers: [...headers, total] });
}

interface MeasuredBatch {
  readonly start: number;
  readonly end: number;
  /** For each record, and for the end, the value bytes before it. They count from `total`, if there is one. */
  readonly bytesBefore: readonly number[];
  /** Batches with the same series have no gap in their totals between them. */
  readonly series: string | undefined;
}

function measureBatch(batch: Buffer): MeasuredBatch {
  const records = readRecords(batch);
  const start = records[0]?.offset ?? 0;
  const stored = records[0]?.header(TOTAL_HEADER_BYTES);
  const total = stored ? new NumberReader(stored, "a queue's running total") : undefined;
  // An append that was counted and then lost shifts every later count against its offset.
  const series = total && `${leaderEpochOf(batch)} ${start - total.next()}`;
  const bytesBefore = [total?.next() ?? 0];
  for (const { value } of records) bytesBefore.push((bytesBefore.at(-1) as number) + (value?.length ?? 0));
  return { start, end: start + records.length, bytesBefore, series };
}

const bytesAt = (batch: MeasuredBatch, offset: number): number => batch.bytesBefore[offset - batch.start] as number;

/**
 * Adds up the value lengths of ranges of a private log. A range costs two reads however long it is, and a binary search
 * for each restart or failed write within it.
 */
export class RangeMeasurer {
  /** Some of the records that it was asked about were not in the log, and counted for nothing. */
  hasMissedRecords = false;
  readonly #log: Log;
  #lastRead: MeasuredBatch | undefined;

  constructor(log: Log) {
    this.#log = log;
  }

  async measure(start: number, end: number): Promise<number> {
    if (start >= end) return 0;
    const first = await this.#batchFrom(start);
    if (!first || first.start > start) {
      this.hasMissedRecords = true;
      return first ? this.measure(first.start, end) : 0;
    }
    if (end <= first.end) return bytesAt(first, end) - bytesAt(first, start);
    const last = first.series === undefined ? undefined : await this.#batchFrom(end - 1);
    if (last && last.series === first.series && last.start < end) return bytesAt(last, end) - bytesAt(first, start);
    const inFirst = bytesAt(first, first.end) - bytesAt(first, start);
    const middle = Math.floor((first.end + end) / 2);
    return inFirst + (await this.measure(first.end, middle)) + (await this.measure(middle, end));
  }

  /** The batch that holds `offset`, or the first after it. */
  async #batchFrom(offset: number): Promise<MeasuredBatch | undefined> {
    const known = this.#lastRead;
    if (known && known.start <= offset && offset < known.end) return known;
    try {
      const [batch] = await this.#log.read(Math.max(offset, this.#log.startOffset), 0);
      this.#lastRead = batch && measureBatch(batch);
      return this.#lastRead;
    } catch (error) {
      if (isStorageError(error, 'OFFSET_OUT_OF_RANGE')) return undefined;
      throw error;
    }
  }
}
