import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withTable } from '../../compat-tests/page/marked-section.ts';
import { figure } from '../report.ts';
import type { Results } from '../results.ts';
import type { Row } from '../rows.ts';
import { summarise } from '../statistics.ts';
import { judge } from '../verdicts.ts';
import { renderPlot } from './plot.ts';
import { renderSections } from './sections.ts';
import { renderHeadlines } from './verdict-tables.ts';

const MIB = 1024 * 1024;
const PLOT_NAME = 'performance.svg';
const PLOT_LINK = `![How far each result is from its target](${PLOT_NAME})`;

/** Rewrites the marked sections of the docs and the README, and the plot. If a mark is missing, it writes nothing. */
export function writePages(repository: string, rows: readonly Row[], results: Results): void {
  const verdicts = judge(rows, results);
  const sections = renderSections(rows, results);
  const rewrite = (path: string, parts: Record<string, string>): [string, string] => {
    const page = readFileSync(join(repository, path), 'utf8');
    return [path, Object.entries(parts).reduce((text, [name, part]) => withTable(text, name, part), page)];
  };
  const files: [string, string][] = [
    rewrite('docs/performance.md', { ...sections, verdicts: `${PLOT_LINK}\n\n${sections.verdicts}` }),
    rewrite('README.md', { speed: `${renderHeadlines(verdicts)}\n\n${closingLine(results)}` }),
    [`docs/${PLOT_NAME}`, renderPlot(verdicts)],
  ];
  for (const [path, text] of files) writeFileSync(join(repository, path), text);
}

function closingLine({ footprints, growth }: Results): string {
  const ours = footprints.filter(({ broker }) => broker === 'headrace');
  const startMs = summarise(ours.map((footprint) => footprint.startMs)).median;
  const idleMib = summarise(ours.map(({ idleResidentBytes }) => idleResidentBytes / MIB)).median;
  const link = '[growth scenarios](docs/performance.md#growth)';
  return [
    `It acknowledges its first message ${figure(startMs)} ms after it is started, and idles in ${figure(idleMib)} MiB.`,
    growth?.met ? `It keeps every limit of the ${link}.` : `It **misses** at least one limit of the ${link}.`,
  ].join('\n');
}
