// Big-endian fields, for frames that are encoded once, before the clock starts.

export function int8(value: number): Buffer {
  return Buffer.of(value);
}

export function int16(value: number): Buffer {
  const bytes = Buffer.alloc(2);
  bytes.writeInt16BE(value);
  return bytes;
}

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export function int64(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(value));
  return bytes;
}

/** The parts, after their total length as an int32. */
export function sized(...parts: Buffer[]): Buffer {
  return Buffer.concat([int32(parts.reduce((sum, part) => sum + part.length, 0)), ...parts]);
}

/** Reads an int64 that is known to be small and not negative, without making a BigInt. */
export function readCounter(bytes: Buffer, position: number): number {
  return bytes.readUIntBE(position + 2, 6);
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}
