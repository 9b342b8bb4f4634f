import { invalid, tooMany } from './invalid-batch-error.ts';
import { MAX_HEADERS_PER_RECORD } from './record.ts';
import { NULL_LENGTH, RecordScanner } from './record-scanner.ts';
import { skimRecords } from './record-skim.ts';

/** A batch is read into an object for each header, however few bytes that takes. */
export const MAX_HEADERS_PER_BATCH = 4_000_000;
/** A header takes at least two bytes, so a section of this size cannot have too many. */
const MAX_SKIMMED_BYTES = 2 * MAX_HEADERS_PER_BATCH;

/** The scanner stands after the record's timestamp. Returns the number of its headers. */
function checkRecord(scanner: RecordScanner, index: number, requireKey: boolean, headersLeft: number): number {
  const offsetDelta = scanner.varint();
  if (offsetDelta !== index) throw invalid(`record ${index} has the offset delta ${offsetDelta}`);
  if (scanner.skipField() === NULL_LENGTH && requireKey) {
    throw invalid(`record ${index} has no key, which a compacted topic needs`);
  }
  scanner.skipField();
  const headerCount = scanner.varint();
  if (headerCount < 0) throw invalid(`record ${index} counts ${headerCount} headers`);
  if (headerCount > MAX_HEADERS_PER_RECORD) throw tooMany('headers on one record', MAX_HEADERS_PER_RECORD);
  if (headerCount > headersLeft) throw tooMany('headers', MAX_HEADERS_PER_BATCH);
  for (let left = headerCount; left > 0; left--) {
    if (scanner.skipField() === NULL_LENGTH) throw invalid(`record ${index} has a header with no name`);
    scanner.skipField();
  }
  if (scanner.position < scanner.end) throw invalid(`record ${index} is longer than its fields`);
  return headerCount;
}

/** `checkRecords` with no short cut. It has the last word, and says what is wrong. */
export function checkEachField(records: Buffer, start: number, recordCount: number, requireKeys: boolean): number {
  const scanner = new RecordScanner(records, start, records.length);
  let largestDeltaMs = Number.NEGATIVE_INFINITY;
  let headersLeft = MAX_HEADERS_PER_BATCH;
  for (let index = 0; index < recordCount; index++) {
    if (scanner.position === records.length) throw invalid(`the batch counts ${recordCount} records and has ${index}`);
    scanner.enterRecord();
    largestDeltaMs = Math.max(largestDeltaMs, scanner.varlong());
    headersLeft -= checkRecord(scanner, index, requireKeys, headersLeft);
  }
  if (scanner.position < records.length) throw invalid(`the batch has more than the ${recordCount} records it counts`);
  return largestDeltaMs;
}

/** Checks that `records` holds exactly `recordCount` sound records from `start`. Returns their largest timestamp delta. */
export function checkRecords(records: Buffer, start: number, recordCount: number, requireKeys: boolean): number {
  const skimmed =
    records.length <= MAX_SKIMMED_BYTES ? skimRecords(records, start, recordCount, requireKeys) : undefined;
  return skimmed ?? checkEachField(records, start, recordCount, requireKeys);
}
