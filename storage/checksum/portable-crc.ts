/** A 32-bit CRC in plain JavaScript, for a polynomial in reversed form. Pass an earlier result as `seed` to continue it. */
export function portableCrc(
  polynomial: number,
): (bytes: Buffer, seed?: number, start?: number, end?: number) => number {
  const table = Int32Array.from({ length: 256 }, (_, byte) => {
    let remainder = byte;
    for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? polynomial : 0);
    return remainder;
  });
  return (bytes, seed = 0, start = 0, end = bytes.length) => {
    let crc = ~seed;
    for (let index = start; index < end; index++) {
      crc = (crc >>> 8) ^ (table[(crc ^ (bytes[index] as number)) & 0xff] as number);
    }
    return ~crc >>> 0;
  };
}

export const CASTAGNOLI = 0x82f63b78;
export const ZLIB = 0xedb88320;
