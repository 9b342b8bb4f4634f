import type { Broker } from '../brokers.ts';
import { table } from '../report.ts';
import type { Played } from './play.ts';
import { type Finding, format, isMissed } from './scenario.ts';

/** What one broker made of one scenario. */
export interface Outcome extends Played {
  broker: Pick<Broker, 'name' | 'title'>;
}

function misses({ broker, findings }: Outcome): Finding[] {
  return broker.name === 'headrace' ? findings.filter(isMissed) : [];
}

export function hasFailed(outcome: Outcome): boolean {
  return outcome.failure !== undefined || misses(outcome).length > 0;
}

export function renderScenario(title: string, outcomes: Outcome[]): string {
  const limits = new Map(outcomes.flatMap(({ findings }) => findings.map(({ title, limit }) => [title, limit])));
  const cell = (outcome: Outcome, row: string): string => {
    const finding = outcome.findings.find(({ title }) => title === row);
    if (!finding) return '';
    return misses(outcome).includes(finding) ? `**${format(finding.value)}, over the limit**` : format(finding.value);
  };
  const rows = [...limits].map(([row, limit]) => [
    row,
    ...outcomes.map((outcome) => cell(outcome, row)),
    limit === undefined ? '' : format(limit),
  ]);
  const head = ['Measure', ...outcomes.map(({ broker }) => broker.title), "Headrace's limit"];
  const failures = outcomes.flatMap(({ broker, failure }) => (failure ? `**${broker.title} failed:** ${failure}` : []));
  return [`### ${title}`, table(head, rows), ...failures].join('\n\n');
}
