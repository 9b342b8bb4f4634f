// Every verdict as a point with its range, on a logarithmic axis on which the targets line up.
import { figure } from '../report.ts';
import { isMet, margin, type Verdict } from '../verdicts.ts';
import { describeBound } from './verdict-tables.ts';

const WIDTH = 920;
const LINE_HEIGHT = 18;
const TOP = 62;
const BOTTOM = 30;
const Column = { work: 12, axisStart: 400, axisEnd: 712, result: 772, target: 786 } as const;
/** Doublings either side of the target. A point beyond them is drawn at the edge, beside its true figure. */
const MAX_DOUBLINGS = 4;

/** It paints its own background, since the page's theme need not be the one that the browser reports. */
const STYLE = `
.page{fill:#fff}text{fill:#1f2328}.grid{stroke:#d8dee4}.target{stroke:#1f2328}
.met{fill:#0969da;stroke:#0969da}.missed{fill:#fff;stroke:#bc4c00}
@media (prefers-color-scheme:dark){
.page{fill:#0d1117}text{fill:#e6edf3}.grid{stroke:#30363d}.target{stroke:#e6edf3}
.met{fill:#58a6ff;stroke:#58a6ff}.missed{fill:#0d1117;stroke:#f0883e}}
`;

type Scale = (margin: number) => number;

export function renderPlot(verdicts: Verdict[]): string {
  const doublings = verdicts
    .flatMap(({ ratio, bound }) => (ratio ? [ratio.min, ratio.max].map((end) => Math.log2(margin(end, bound))) : []))
    .filter((value) => !Number.isNaN(value));
  const low = Math.max(-MAX_DOUBLINGS, Math.floor(Math.min(-1, ...doublings)));
  const high = Math.min(MAX_DOUBLINGS, Math.ceil(Math.max(1, ...doublings)));
  const scale: Scale = (value) => {
    const share = (Math.min(high, Math.max(low, Math.log2(value))) - low) / (high - low);
    return Math.round(Column.axisStart + share * (Column.axisEnd - Column.axisStart));
  };
  const bottom = TOP + verdicts.length * LINE_HEIGHT;
  const height = bottom + BOTTOM;
  const ticks = Array.from({ length: high - low + 1 }, (_, index) => 2 ** (low + index));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" role="img">`,
    '<title>How far each result is from its target</title>',
    `<style>${STYLE}</style>`,
    `<rect class="page" width="${WIDTH}" height="${height}" rx="6"/>`,
    text(
      Column.work,
      22,
      'How many times better than its target each result is: the median, and the range of the runs',
    ),
    text(scale(1) - 8, TOP - 14, '← missed', 'end'),
    text(scale(1) + 8, TOP - 14, 'met →'),
    text(Column.result, TOP - 14, 'Result', 'end'),
    text(Column.target, TOP - 14, 'Target'),
    ...ticks.flatMap((tick) => [
      line(tick === 1 ? 'target' : 'grid', [scale(tick), TOP - 6], [scale(tick), bottom]),
      text(scale(tick), bottom + 18, tick < 1 ? `1/${1 / tick}` : String(tick), 'middle'),
    ]),
    ...verdicts.flatMap((verdict, index) => drawVerdict(verdict, TOP + (index + 0.5) * LINE_HEIGHT, scale)),
    '</svg>\n',
  ].join('\n');
}

function drawVerdict(verdict: Verdict, y: number, scale: Scale): string[] {
  const { work, against, measure, bound, ratio, byCpu } = verdict;
  const baseline = y + 4;
  // A row's name tells what it is compared with, but that of a start or of memory does not.
  const name = against.includes(', ') ? work : `${work}, against ${against}`;
  const labels = [
    text(Column.work, baseline, name),
    text(Column.result, baseline, ratio ? `${figure(ratio.median)}x` : 'failed', 'end'),
    text(Column.target, baseline, `${byCpu ? 'per CPU' : measure.split(' ')[0]} ${describeBound(bound)}`),
  ];
  if (!ratio || Number.isNaN(ratio.median)) return labels;
  const kind = isMet(verdict) ? 'met' : 'missed';
  const x = (value: number): number => scale(margin(value, bound));
  return [
    ...labels,
    line('grid', [Column.axisStart, y], [Column.axisEnd, y]),
    line(kind, [x(ratio.min), y], [x(ratio.max), y], 2),
    `<circle class="${kind}" cx="${x(ratio.median)}" cy="${y}" r="4" stroke-width="2"/>`,
  ];
}

function line(kind: string, [x1, y1]: number[], [x2, y2]: number[], width = 1): string {
  return `<line class="${kind}" x1="${x1}" y1="${y1}" x2="${x2}" y2="${y2}" stroke-width="${width}"/>`;
}

function text(x: number, y: number, content: string, anchor = 'start'): string {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${escaped}</text>`;
}
