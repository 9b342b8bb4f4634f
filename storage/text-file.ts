/**
 * The text of a file that a person saved. Windows tools save UTF-16, or UTF-8 behind a byte-order mark; the mark is
 * dropped. Throws if the bytes are neither.
 */
export function decodeText(bytes: Buffer): string {
  const startsWith = (first: number, second: number): boolean => bytes[0] === first && bytes[1] === second;
  const isBigEndian = startsWith(0xfe, 0xff) || bytes[0] === 0;
  const isLittleEndian = startsWith(0xff, 0xfe) || bytes[1] === 0;
  const encoding = isBigEndian ? 'utf-16be' : isLittleEndian ? 'utf-16le' : 'utf-8';
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}
