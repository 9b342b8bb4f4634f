import { NULL_LENGTH } from './record-scanner.ts';

/** A varint is read into one small integer: its value, and below that its width in bytes. */
const WIDTH_BITS = 2;
const WIDTH_MASK = 3;
/** Stands for a varint of over three bytes, or one that is cut short. No field may have its value. */
const UNREAD = -(1 << 24);

function pack(zigzag: number, width: number): number {
  return (((zigzag >> 1) ^ -(zigzag & 1)) << WIDTH_BITS) | width;
}

/** A byte past the end is `undefined`, which fails each comparison. */
function varintAt(bytes: Buffer, position: number): number {
  const first = bytes[position] as number;
  if (first < 0x80) return pack(first, 1);
  const second = bytes[position + 1] as number;
  const low = (first & 0x7f) | ((second & 0x7f) << 7);
  if (second < 0x80) return pack(low, 2);
  const third = bytes[position + 2] as number;
  return third < 0x80 ? pack(low | (third << 14), 3) : UNREAD;
}

/** The position after a field. For a length under `leastLength`, it is one that no record can end at. */
function afterField(bytes: Buffer, position: number, leastLength: number): number {
  const varint = varintAt(bytes, position);
  const length = varint >> WIDTH_BITS;
  if (length < leastLength) return bytes.length + 1;
  return position + (varint & WIDTH_MASK) + Math.max(length, 0);
}

/**
 * Vouches for sound records whose varints all fit in three bytes, as nearly all do, and returns their largest timestamp
 * delta. For any others it returns `undefined`, which is no verdict.
 *
 * Positions only rise, so fields that end exactly where their record does all lay within it, and need no other bound.
 */
export function skimRecords(
  bytes: Buffer,
  start: number,
  recordCount: number,
  requireKeys: boolean,
): number | undefined {
  const leastKeyLength = requireKeys ? 0 : NULL_LENGTH;
  let largestDeltaMs = UNREAD;
  let recordStart = start;
  for (let index = 0; index < recordCount; index++) {
    const length = varintAt(bytes, recordStart);
    const attributesAt = recordStart + (length & WIDTH_MASK);
    const end = attributesAt + (length >> WIDTH_BITS);
    if (end > bytes.length) return undefined;

    const deltaMs = varintAt(bytes, attributesAt + 1);
    if (deltaMs === UNREAD) return undefined;
    if (deltaMs >> WIDTH_BITS > largestDeltaMs) largestDeltaMs = deltaMs >> WIDTH_BITS;
    let position = attributesAt + 1 + (deltaMs & WIDTH_MASK);

    const offsetDelta = varintAt(bytes, position);
    if (offsetDelta >> WIDTH_BITS !== index) return undefined;
    position = afterField(bytes, position + (offsetDelta & WIDTH_MASK), leastKeyLength);
    position = afterField(bytes, position, NULL_LENGTH);

    if (bytes[position] === 0) position++;
    else position = afterHeaders(bytes, position, end);
    if (position !== end) return undefined;
    recordStart = end;
  }
  return recordStart === bytes.length ? largestDeltaMs : undefined;
}

/** The position after a record's headers, which is past `end` unless they are sound. */
function afterHeaders(bytes: Buffer, start: number, end: number): number {
  const count = varintAt(bytes, start);
  if (count < 0) return end + 1;
  let position = start + (count & WIDTH_MASK);
  for (let left = count >> WIDTH_BITS; left > 0 && position <= end; left--) {
    position = afterField(bytes, afterField(bytes, position, 0), NULL_LENGTH);
  }
  return position;
}
