import { join } from 'node:path';

export const CHECKPOINT_NAME = 'checkpoint';

type FileKind = 'journal' | 'ledgers';

export function numberedPath(directory: string, number: number, kind: FileKind): string {
  return join(directory, `${String(number).padStart(12, '0')}.${kind}`);
}

/** The numbers of the files of one kind, ascending. Other names are not ours, and are left alone. */
export function fileNumbers(names: readonly string[], kind: FileKind): number[] {
  const pattern = new RegExp(`^\\d{12}\\.${kind}$`);
  return names
    .filter((name) => pattern.test(name))
    .map((name) => Number.parseInt(name, 10))
    .sort((a, b) => a - b);
}
