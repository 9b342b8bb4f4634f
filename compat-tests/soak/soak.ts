import { AMQP_LOADS } from './amqp-loads.ts';
import { KAFKA_LOADS } from './kafka-loads.ts';
import { type Load, pace } from './load.ts';
import { NATIVE_LOADS } from './native-loads.ts';
import { OTHER_LOADS } from './other-loads.ts';
import type { Site } from './site.ts';
import { ALLOWANCES, judge, type Measure, type Sample, windowsOf } from './verdict.ts';

export const LOADS: readonly Load[] = [...KAFKA_LOADS, ...AMQP_LOADS, ...NATIVE_LOADS, ...OTHER_LOADS];

const MEASURES = Object.keys(ALLOWANCES) as Measure[];
const TITLES = ['heap MiB', 'external MiB', 'RSS MiB', 'descriptors', 'disk MiB'];

const shown = (measure: Measure, value: number): string =>
  measure === 'descriptors' ? String(value) : (value / 2 ** 20).toFixed(1);
const row = (title: string, cells: readonly unknown[], width = 10): string =>
  title.padEnd(width) + cells.map((cell) => String(cell).padStart(14)).join('');
const rowOf = (title: string, figureOf: (measure: Measure, index: number) => number): string =>
  row(
    title,
    MEASURES.map((measure, index) => shown(measure, figureOf(measure, index))),
  );

/**
 * Runs the loads in rounds, and takes a sample after each, when only the lasting clients are connected. Resolves to
 * what went wrong, and fails at the first step that does.
 */
export async function soak(
  site: Site,
  loads: readonly Load[],
  durationMs: number,
  signal: AbortSignal,
): Promise<string[]> {
  const lanes = [];
  for (const load of loads) lanes.push({ load, running: await load.open(site), stepCount: 0, messageCount: 0 });
  const roundCount = Math.min(60, Math.max(12, Math.round(durationMs / 10_000)));
  // A snapshot raises the resident memory for good, so the first comes before the baseline.
  const snapshotRounds = [windowsOf(roundCount).baseline[0] - 1, roundCount - 1];
  const samples: Sample[] = [];
  const [startMs, first] = [performance.now(), await site.sample(false)];
  let { cpuMs } = first;

  console.log(row('seconds', TITLES));
  for (let round = 0; round < roundCount; round++) {
    if (signal.aborted) return ['the run was interrupted'];
    site.renewCertificate();
    // A slow machine gets a longer run, not an emptier one.
    const untilMs = Math.max(
      startMs + (durationMs * (round + 1)) / roundCount,
      performance.now() + durationMs / roundCount / 2,
    );
    await Promise.all(lanes.map((lane) => pace(lane.load, lane.running, lane, untilMs)));
    const sample = await site.sample(snapshotRounds.includes(round));
    samples.push(sample);
    cpuMs = sample.cpuMs;
    console.log(rowOf(((performance.now() - startMs) / 1000).toFixed(0), (measure) => sample[measure]));
  }
  const cores = (cpuMs - first.cpuMs) / (performance.now() - startMs);
  await Promise.all(lanes.map(({ running }) => running.close?.()));

  const findings = judge(samples);
  console.log(rowOf('baseline', (_, index) => Number(findings[index]?.baseline)));
  console.log(rowOf('end', (_, index) => Number(findings[index]?.end)));
  console.log(rowOf('may grow', (measure) => ALLOWANCES[measure]));
  console.log(`\n${row('load', ['steps', 'messages'], 40)}`);
  for (const { load, stepCount, messageCount } of lanes) console.log(row(load.name, [stepCount, messageCount], 40));
  console.log(`\nThe broker used ${cores.toFixed(2)} cores.`);
  return findings.flatMap(({ isFlat }, index) => (isFlat ? [] : `${TITLES[index]} grew by more than it may`));
}
