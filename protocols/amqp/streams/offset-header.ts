import { writeInt64 } from '../../../storage/records/batch.ts';
import { withoutHeader } from '../wire/properties.ts';
import { STREAM_OFFSET } from './start-offset.ts';

const CONTENT_TYPE = 1 << 15;
const CONTENT_ENCODING = 1 << 14;
const HEADERS = 1 << 13;
const FLAGS_BYTES = 2;
const TABLE_LENGTH_BYTES = 4;

/** The entry's name and type. Its 64-bit value follows. */
const ENTRY_HEAD = Buffer.from(`${String.fromCharCode(STREAM_OFFSET.length)}${STREAM_OFFSET}l`);
const ENTRY_NAME = ENTRY_HEAD.subarray(0, -1);
const ENTRY_BYTES = ENTRY_HEAD.length + 8;

/** A copy with the `x-stream-offset` header. This runs for every delivery, so it splices bytes and builds no table. */
export function withOffsetHeader(published: Buffer, offset: number): Buffer {
  const properties = published.includes(ENTRY_NAME) ? withoutHeader(published, STREAM_OFFSET) : published;
  const flags = properties.readUInt16BE(0);
  let tableStart = FLAGS_BYTES;
  if (flags & CONTENT_TYPE) tableStart += 1 + properties.readUInt8(tableStart);
  if (flags & CONTENT_ENCODING) tableStart += 1 + properties.readUInt8(tableStart);
  const tableBytes = flags & HEADERS ? properties.readUInt32BE(tableStart) : 0;
  const restStart = flags & HEADERS ? tableStart + TABLE_LENGTH_BYTES : tableStart;

  const entryStart = tableStart + TABLE_LENGTH_BYTES;
  const result = Buffer.allocUnsafe(entryStart + ENTRY_BYTES + properties.length - restStart);
  properties.copy(result, 0, 0, tableStart);
  result.writeUInt16BE(flags | HEADERS, 0);
  result.writeUInt32BE(tableBytes + ENTRY_BYTES, tableStart);
  result.set(ENTRY_HEAD, entryStart);
  writeInt64(result, offset, entryStart + ENTRY_HEAD.length);
  properties.copy(result, entryStart + ENTRY_BYTES, restStart);
  return result;
}
