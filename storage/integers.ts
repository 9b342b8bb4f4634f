/**
 * Big-endian integers, for paths that run once per batch or more. They check what Buffer's own methods check, but those
 * go through a wrapper that V8 cannot inline, and take ten to twenty times as long.
 */

const TWO_TO_32 = 2 ** 32;
const TWO_TO_48 = 2 ** 48;

function refusePosition(bytes: Uint8Array, position: number): never {
  throw new RangeError(`An integer at position ${position} does not lie within ${bytes.length} bytes`);
}

function refuseValue(value: number): never {
  throw new RangeError(`${value} does not fit in its field`);
}

export function readUint16(bytes: Uint8Array, position: number): number {
  if (!(position >= 0 && position + 2 <= bytes.length)) refusePosition(bytes, position);
  return ((bytes[position] as number) << 8) | (bytes[position + 1] as number);
}

export function readInt16(bytes: Uint8Array, position: number): number {
  return (readUint16(bytes, position) << 16) >> 16;
}

export function readInt32(bytes: Uint8Array, position: number): number {
  if (!(position >= 0 && position + 4 <= bytes.length)) refusePosition(bytes, position);
  const high = ((bytes[position] as number) << 24) | ((bytes[position + 1] as number) << 16);
  return high | ((bytes[position + 2] as number) << 8) | (bytes[position + 3] as number);
}

export function readUint32(bytes: Uint8Array, position: number): number {
  return readInt32(bytes, position) >>> 0;
}

export function readUint48(bytes: Uint8Array, position: number): number {
  return readUint16(bytes, position) * TWO_TO_32 + readUint32(bytes, position + 2);
}

function write16Bits(bytes: Uint8Array, value: number, position: number): void {
  if (!(position >= 0 && position + 2 <= bytes.length)) refusePosition(bytes, position);
  bytes[position] = value >> 8;
  bytes[position + 1] = value;
}

function write32Bits(bytes: Uint8Array, value: number, position: number): void {
  if (!(position >= 0 && position + 4 <= bytes.length)) refusePosition(bytes, position);
  bytes[position] = value >> 24;
  bytes[position + 1] = value >> 16;
  bytes[position + 2] = value >> 8;
  bytes[position + 3] = value;
}

export function writeInt16(bytes: Uint8Array, value: number, position: number): void {
  if (value < -0x8000 || value > 0x7fff) refuseValue(value);
  write16Bits(bytes, value, position);
}

export function writeInt32(bytes: Uint8Array, value: number, position: number): void {
  if (value < -0x80000000 || value > 0x7fffffff) refuseValue(value);
  write32Bits(bytes, value, position);
}

export function writeUint32(bytes: Uint8Array, value: number, position: number): void {
  if (value < 0 || value >= TWO_TO_32) refuseValue(value);
  write32Bits(bytes, value, position);
}

export function writeUint48(bytes: Uint8Array, value: number, position: number): void {
  if (value < 0 || value >= TWO_TO_48) refuseValue(value);
  write16Bits(bytes, Math.floor(value / TWO_TO_32), position);
  write32Bits(bytes, value, position + 2);
}
