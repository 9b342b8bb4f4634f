// Markdown tables and the figures in them.
import { overlap, type Summary } from './statistics.ts';

/** A cell for each broker, and one for the ratio if there are two. */
export function compare(summaries: Summary[]): string[] {
  const cells = summaries.map(({ median, min, max }) =>
    min === max ? figure(median) : `${figure(median)} (${figure(min)}–${figure(max)})`,
  );
  const [ours, theirs] = summaries;
  if (!ours || !theirs) return cells;
  return [...cells, `${overlap(ours, theirs) ? '~' : ''}${(ours.median / theirs.median).toFixed(2)}x`];
}

export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

export function table(head: string[], body: string[][]): string {
  return [head, head.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
