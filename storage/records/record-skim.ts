// The functions here are kept small enough for V8 to inline them all into the loop, which halves its time.

/** A varint is read into one small integer: from the lowest bit, its width in bytes, its sign, and its magnitude. */
const WIDTH_MASK = 3;
const SIGN_SHIFT = 2;
const NEGATIVE = 1 << SIGN_SHIFT;
const MAGNITUDE_SHIFT = 3;
/** Stands for a varint of over three bytes, or one that is cut short. It is negative, so it is no length or count. */
const UNREAD = NEGATIVE;
const LEAST_DELTA_MS = -(2 ** 20);
/** The one byte of a length of -1. */
const NULL_FIELD = 1;

/** A byte past the end is `undefined`, which fails each comparison. */
function varintAt(bytes: Buffer, position: number): number {
  const first = bytes[position] as number;
  if (first < 0x80) return (first << 2) | 1;
  const second = bytes[position + 1] as number;
  const low = ((first & 0x7f) << 2) | ((second & 0x7f) << 9);
  return second < 0x80 ? low | 2 : withThirdByte(low, bytes[position + 2] as number);
}

function withThirdByte(low: number, third: number): number {
  return third < 0x80 ? low | (third << 16) | 3 : UNREAD;
}

/** The position after a field that is not null. For a bad length, it is one that no record can end at. */
function afterField(bytes: Buffer, position: number): number {
  const length = varintAt(bytes, position);
  return length & NEGATIVE ? bytes.length + 1 : position + (length & WIDTH_MASK) + (length >> MAGNITUDE_SHIFT);
}

/** The position after a record's headers, which is past `end` unless they are sound. */
function afterHeaders(bytes: Buffer, start: number, end: number): number {
  const count = varintAt(bytes, start);
  // A count of three bytes may be over the limit.
  if (count & NEGATIVE || (count & WIDTH_MASK) === 3) return end + 1;
  let position = start + (count & WIDTH_MASK);
  for (let left = count >> MAGNITUDE_SHIFT; left > 0 && position <= end; left--) {
    position = afterField(bytes, position);
    position = bytes[position] === NULL_FIELD ? position + 1 : afterField(bytes, position);
  }
  return position;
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
  let largestDeltaMs = LEAST_DELTA_MS;
  let recordStart = start;
  for (let index = 0; index < recordCount; index++) {
    const length = varintAt(bytes, recordStart);
    const attributesAt = recordStart + (length & WIDTH_MASK);
    const end = attributesAt + (length >> MAGNITUDE_SHIFT);
    if (length & NEGATIVE || end > bytes.length) return undefined;

    const deltaMs = varintAt(bytes, attributesAt + 1);
    if (deltaMs === UNREAD) return undefined;
    largestDeltaMs = Math.max(largestDeltaMs, (deltaMs >> MAGNITUDE_SHIFT) ^ -((deltaMs >> SIGN_SHIFT) & 1));
    let position = attributesAt + 1 + (deltaMs & WIDTH_MASK);

    const offsetDelta = varintAt(bytes, position);
    if (offsetDelta >> SIGN_SHIFT !== index << 1) return undefined;
    position += offsetDelta & WIDTH_MASK;

    // The key, the value and the headers.
    position = bytes[position] === NULL_FIELD && !requireKeys ? position + 1 : afterField(bytes, position);
    position = bytes[position] === NULL_FIELD ? position + 1 : afterField(bytes, position);
    position = bytes[position] === 0 ? position + 1 : afterHeaders(bytes, position, end);
    if (position !== end) return undefined;
    recordStart = end;
  }
  return recordStart === bytes.length ? largestDeltaMs : undefined;
}
