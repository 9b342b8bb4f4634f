import type { Played } from '../capacity/play.ts';
import { format, isMissed } from '../capacity/scenario.ts';
import { table } from '../report.ts';
import type { GrowthFinding, GrowthScenario } from './scenario.ts';

/** What came of one scenario at one size. Lists of these have the smallest size first. */
export interface SizeOutcome extends Played<GrowthFinding> {
  size: number;
}

function findingOf(outcome: SizeOutcome | undefined, title: string): GrowthFinding | undefined {
  return outcome?.findings.find((finding) => finding.title === title);
}

function isOverLimit(finding: GrowthFinding, [smallest]: SizeOutcome[]): boolean {
  const { title, value, maxGrowth } = finding;
  const before = findingOf(smallest, title) ?? finding;
  return isMissed(finding) || (maxGrowth !== undefined && before !== finding && !(value <= before.value * maxGrowth));
}

export function hasFailed(outcomes: SizeOutcome[]): boolean {
  return outcomes.some(({ failure, findings }) => failure || findings.some((found) => isOverLimit(found, outcomes)));
}

function describeLimits({ limit, maxGrowth }: GrowthFinding): string {
  const limits = [limit !== undefined && format(limit), maxGrowth !== undefined && `${maxGrowth}x the tenth's`];
  return limits.filter(Boolean).join('; ');
}

export function renderScenario(
  { title, sizeTitle, settings }: Pick<GrowthScenario, 'title' | 'sizeTitle' | 'settings'>,
  outcomes: SizeOutcome[],
): string {
  const cell = (finding: GrowthFinding | undefined): string => {
    if (!finding) return '';
    return isOverLimit(finding, outcomes) ? `**${format(finding.value)}, over the limit**` : format(finding.value);
  };
  const measures = new Map(outcomes.flatMap(({ findings }) => findings.map((finding) => [finding.title, finding])));
  const rows = [...measures].map(([row, finding]) => [
    row,
    ...outcomes.map((outcome) => cell(findingOf(outcome, row))),
    describeLimits(finding),
  ]);
  return [
    `### ${title}`,
    ...(settings ? [`The broker runs with \`${settings.join(' ')}\`.`] : []),
    table(['Measure', ...outcomes.map(({ size }) => sizeTitle(size)), 'Limit'], rows),
    ...outcomes.flatMap(({ size, failure }) => (failure ? `**Failed with ${sizeTitle(size)}:** ${failure}` : [])),
  ].join('\n\n');
}
