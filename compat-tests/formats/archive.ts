/** Just enough of tar for a data directory: plain files with short names. `tar xzf` opens the result. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';

const BLOCK_BYTES = 512;
const Field = { mode: 100, size: 124, checksum: 148, type: 156 } as const;

const paddingOf = (bytes: number): number => (BLOCK_BYTES - (bytes % BLOCK_BYTES)) % BLOCK_BYTES;

function headerOf(name: string, bytes: number): Buffer {
  const header = Buffer.alloc(BLOCK_BYTES);
  header.write(name);
  header.write('0000644', Field.mode);
  header.write(bytes.toString(8).padStart(11, '0'), Field.size);
  header.write(`${' '.repeat(8)}0`, Field.checksum);
  header.write(
    `${header
      .reduce((sum, byte) => sum + byte)
      .toString(8)
      .padStart(6, '0')}\0`,
    Field.checksum,
  );
  return header;
}

export function pack(files: ReadonlyMap<string, Buffer>): Buffer {
  const parts = [...files].flatMap(([name, bytes]) => [
    headerOf(name, bytes.length),
    bytes,
    Buffer.alloc(paddingOf(bytes.length)),
  ]);
  return gzipSync(Buffer.concat([...parts, Buffer.alloc(2 * BLOCK_BYTES)]), { level: 9 });
}

export function unpack(archive: Buffer, directory: string): void {
  const tar = gunzipSync(archive);
  for (let at = 0; tar[at] !== 0; ) {
    const path = join(directory, tar.toString('utf8', at, tar.indexOf(0, at)));
    const bytes = Number.parseInt(tar.toString('latin1', at + Field.size, at + Field.size + 11), 8);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, tar.subarray(at + BLOCK_BYTES, at + BLOCK_BYTES + bytes));
    at += BLOCK_BYTES + bytes + paddingOf(bytes);
  }
}
