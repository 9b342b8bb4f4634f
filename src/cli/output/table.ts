import { printable } from '../../printable.ts';

/** Null and undefined are shown as `-`. */
export type Row = readonly (string | number | null | undefined)[];

/** Columns for people, with no newline at the end. Empty without rows. */
export function table(heading: Row, rows: readonly Row[]): string {
  return rows.length === 0 ? '' : aligned([heading, ...rows]);
}

export function aligned(rows: readonly Row[]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell ?? '-'))));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const lineOf = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return cells.map((row) => lineOf(row).trimEnd()).join('\n');
}

/** Leaves out the empty ones. */
export function paragraphs(...texts: readonly string[]): string {
  return texts.filter((text) => text !== '').join('\n\n');
}
