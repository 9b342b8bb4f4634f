import { table } from '../report.ts';
import { failures, type Results } from '../results.ts';
import type { Row } from '../rows.ts';
import { judge } from '../verdicts.ts';
import { isWarm } from '../workload.ts';
import { renderDetails } from './detail-tables.ts';
import { renderVerdicts } from './verdict-tables.ts';

/** The parts of the report, by the names that mark their places in docs/performance.md. */
export type Sections = Record<'verdicts' | 'set-up' | 'details' | 'growth', string>;

export function renderSections(rows: readonly Row[], results: Results): Sections {
  const verdicts = judge(rows, results);
  return {
    verdicts: [...(verdicts.length > 0 ? [renderVerdicts(verdicts)] : []), ...warnings(results)].join('\n\n'),
    'set-up': table(['Setting', 'Value'], [...results.facts, ['Measured', describeSittings(results)]]),
    details: renderDetails(rows, results),
    growth: results.growth?.markdown ?? '',
  };
}

function describeSittings({ sittings }: Results): string {
  const descriptions = sittings.map(({ startedAt, revision, replaced }, index) => {
    const when = `on ${startedAt.slice(0, 10)} at commit ${revision}`;
    if (index === 0) return sittings.length === 1 ? `In one run, ${when}` : `Begun ${when}`;
    return replaced.length > 0 ? `Measured again ${when}: ${replaced.join('; ')}` : `Continued ${when}`;
  });
  return descriptions.join('. ');
}

function warnings(results: Results): string[] {
  const cold = new Set(results.runs.flatMap((run) => ('sample' in run && !isWarm(run.sample) ? run.row : [])));
  return [
    ...failures(results).map(
      ({ row, broker, round, failure }) => `**Run ${round} of ${row} failed on ${broker}:** ${failure}`,
    ),
    ...(cold.size > 0
      ? [`**The JVM was still compiling in these rows, so they understate Kafka:** ${[...cold].join('; ')}.`]
      : []),
  ];
}
