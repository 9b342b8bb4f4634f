import { figure, table } from '../report.ts';
import { type Bound, isClose, isMet, type Verdict } from '../verdicts.ts';

const LEGEND =
  "A result is Headrace's median over the other's, with the least and greatest ratio of any two runs in brackets. " +
  '`~` marks a range that includes the target, so that another run could give the other verdict.';
const BY_CPU = '† The client was the limit on both sides, so this compares messages for each second of broker CPU.';

export function describeBound(bound: Bound): string {
  return 'atLeast' in bound ? `≥ ${bound.atLeast}x` : `≤ ${bound.atMost}x`;
}

export function renderVerdicts(verdicts: Verdict[]): string {
  const lines = verdicts.map((verdict) => {
    const { work, against, measure, bound, ratio, byCpu } = verdict;
    const result = ratio ? `${figure(ratio.median)}x (${figure(ratio.min)}–${figure(ratio.max)})` : 'a run failed';
    const word = `${isClose(verdict) ? '~ ' : ''}${isMet(verdict) ? 'met' : '**missed**'}`;
    return [work, against, `${measure} ${describeBound(bound)}`, `${result}${byCpu ? ' †' : ''}`, word];
  });
  return [
    tally(verdicts),
    table(['Work', 'Against', 'Target', 'Result', 'Verdict'], lines),
    LEGEND,
    ...cpuNote(verdicts),
  ].join('\n\n');
}

/** The README's table: every verdict, with those that share a kind of work and a target on one line. */
export function renderHeadlines(verdicts: Verdict[]): string {
  const groups = new Map<string, [Verdict, ...Verdict[]]>();
  for (const verdict of verdicts) {
    const { work, against, measure, bound } = verdict;
    const key = [work.split(', ')[0], against, measure, describeBound(bound)].join('\n');
    const group = groups.get(key);
    if (group) group.push(verdict);
    else groups.set(key, [verdict]);
  }
  const head = ['Work', 'Against', 'Headrace', 'Target', 'Met'];
  return [tally(verdicts), table(head, [...groups.values()].map(headline)), ...cpuNote(verdicts)].join('\n\n');
}

function headline(group: [Verdict, ...Verdict[]]): string[] {
  const [{ against, measure, bound }] = group;
  const medians = group.flatMap(({ ratio }) => ratio?.median ?? []).toSorted((left, right) => left - right);
  const ends = new Set([...medians.slice(0, 1), ...medians.slice(-1)].map(figure));
  const results = [
    ...(medians.length > 0 ? [`${[...ends].join('–')}x the ${measure}`] : []),
    ...(medians.length < group.length ? ['a run failed'] : []),
  ];
  const metCount = group.filter(isMet).length;
  return [
    mergeNames(group.map(({ work }) => work)),
    against,
    `${results.join('; ')}${group.some(({ byCpu }) => byCpu) ? ' †' : ''}`,
    describeBound(bound),
    metCount === group.length ? 'yes' : `**${metCount === 0 ? 'no' : `${metCount} of ${group.length}`}**`,
  ];
}

/** "a, b, c" and "a, d, c" become "a, b or d, c". */
function mergeNames(names: string[]): string {
  const parts: Set<string>[] = [];
  for (const name of names) {
    for (const [index, part] of name.split(', ').entries()) parts[index] = (parts[index] ?? new Set()).add(part);
  }
  return parts.map((choices) => [...choices].join(' or ')).join(', ');
}

function tally(verdicts: Verdict[]): string {
  return `Headrace meets ${verdicts.filter(isMet).length} of ${verdicts.length} targets.`;
}

function cpuNote(verdicts: Verdict[]): string[] {
  return verdicts.some(({ byCpu }) => byCpu) ? [BY_CPU] : [];
}
