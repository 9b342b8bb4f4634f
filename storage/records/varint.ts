/** Zigzag varints, as records use them. Values are numbers, so they are exact while their size is under 2^52. */

function zigzag(value: number): number {
  return value < 0 ? -2 * value - 1 : 2 * value;
}

export function varintBytes(value: number): number {
  if (value >= -0x40 && value < 0x40) return 1;
  if (value >= -0x2000 && value < 0x2000) return 2;
  let bytes = 1;
  for (let limit = 0x80, encoded = zigzag(value); encoded >= limit; limit *= 0x80) bytes++;
  return bytes;
}

/** Returns the position after the varint. */
export function writeVarint(target: Buffer, value: number, position: number): number {
  if (value >= 0x40 || value < -0x40) return writeLongVarint(target, value, position);
  target[position] = (value << 1) ^ (value >> 31);
  return position + 1;
}

function writeLongVarint(target: Buffer, value: number, position: number): number {
  let rest = zigzag(value);
  let next = position;
  while (rest > 0x7fffffff) {
    target[next++] = (rest % 0x80) | 0x80;
    rest = Math.floor(rest / 0x80);
  }
  while (rest > 0x7f) {
    target[next++] = (rest & 0x7f) | 0x80;
    rest >>>= 7;
  }
  target[next] = rest;
  return next + 1;
}
