import { createHash } from 'node:crypto';
import { nodeDisk } from '../disk/node-disk.ts';
import { FileWindow } from './file-window.ts';

const PIECE_BYTES = 4 * 1024 * 1024;

export interface CopyOptions {
  /** Only so much of the file. */
  readonly bytes?: number | undefined;
  onPiece?(bytes: number): unknown;
}

/**
 * Reads a file and, with `to`, writes and syncs a new one. Sectors that cannot be read become zeroes. The caller syncs
 * the directory.
 */
export function copyFile(
  from: string,
  to: string | undefined,
  { bytes: limit = Number.POSITIVE_INFINITY, onPiece }: CopyOptions = {},
): Promise<{ bytes: number; sha256: string }> {
  return FileWindow.use(nodeDisk, from, async (source) => {
    const target = to === undefined ? undefined : await nodeDisk.open(to, 'create');
    try {
      const hash = createHash('sha256');
      const bytes = Math.min(source.size, limit);
      for (let position = 0; position < bytes; position += PIECE_BYTES) {
        const piece = await source.read(position, Math.min(PIECE_BYTES, bytes - position));
        const writing = target?.write([piece], position);
        hash.update(piece);
        await writing;
        await onPiece?.(piece.length);
      }
      await target?.sync();
      return { bytes, sha256: hash.digest('hex') };
    } finally {
      await target?.close();
    }
  });
}
