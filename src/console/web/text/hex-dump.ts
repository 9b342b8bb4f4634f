const ROW_BYTES = 16;

export const hexOf = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

/** As `hexdump -C` lays it out. */
export function hexDump(bytes: Uint8Array): string {
  const lines: string[] = [];
  for (let start = 0; start < bytes.length; start += ROW_BYTES) {
    const row = bytes.subarray(start, start + ROW_BYTES);
    const halves = [row.subarray(0, 8), row.subarray(8)].map((half) => hexOf(half).padEnd(23));
    const letters = Array.from(row, (byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.'));
    lines.push(`${start.toString(16).padStart(8, '0')}  ${halves.join('  ')}  |${letters.join('')}|`);
  }
  return lines.join('\n');
}
