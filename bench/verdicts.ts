// Judges the figures against their targets.
import { isClientBound, type Pairing, PEERS, pair } from './pairing.ts';
import { type Footprint, footprintsOf, type Results } from './results.ts';
import type { Row, Target } from './rows/row.ts';
import { type Summary, summarise } from './statistics.ts';
import type { Protocol, Sample } from './workload.ts';

export type Bound = { atLeast: number } | { atMost: number };

export interface Verdict {
  work: string;
  against: string;
  measure: string;
  bound: Bound;
  /** Ours over theirs: the ratio of the medians, and the least and greatest of any two runs. Absent if a run failed. */
  ratio?: Summary;
  /** The client was the limit, so the ratio is of messages for each second of broker CPU. */
  byCpu?: true;
}

const MEASURES: Record<Target['measure'], { title: string; of(sample: Sample): number }> = {
  throughput: { title: 'throughput', of: (sample) => sample.messagesPerSecond },
  cpu: { title: 'CPU a message', of: (sample) => sample.cpuMicrosecondsPerMessage },
  p99: { title: 'p99', of: (sample) => sample.latency?.p99Ms ?? Number.NaN },
  peakMemory: { title: 'memory', of: (sample) => sample.peakResidentBytes },
};

const START = { work: 'Start to first acknowledged message', measure: 'time', bound: { atMost: 0.1 } };
const IDLE_MEMORY = { work: 'Resident memory when idle', measure: 'memory', bound: { atMost: 0.25 } };
const LOADED_MEMORY: Target = { measure: 'peakMemory', atMost: 0.5 };

/** A verdict on each target for which both sides were run. */
export function judge(rows: readonly Row[], results: Results): Verdict[] {
  const pairings = rows
    .map((row) => pair(row, results))
    .filter(({ ours, theirs, failed }) => failed || (ours.length > 0 && theirs.length > 0));
  const footprint = (protocol: Protocol, goal: typeof START, of: (footprint: Footprint) => number): Verdict[] => {
    const { name, title } = PEERS[protocol];
    const [ours, theirs] = [footprintsOf(results, protocol, 'headrace'), footprintsOf(results, protocol, name)];
    if (ours.length === 0 || theirs.length === 0) return [];
    return [{ ...goal, against: title, ratio: ratioOf(ours.map(of), theirs.map(of)) }];
  };
  return [
    ...pairings.flatMap((pairing) => (pairing.row.targets ?? []).map((target) => judgeTarget(pairing, target))),
    ...footprint('kafka', START, ({ startMs }) => startMs),
    ...footprint('amqp', START, ({ startMs }) => startMs),
    ...footprint('kafka', IDLE_MEMORY, ({ idleResidentBytes }) => idleResidentBytes),
    ...judgeLoadedMemory(pairings),
  ];
}

function judgeTarget(pairing: Pairing, { measure, ...bound }: Target): Verdict {
  const { row, against, ours, theirs, failed } = pairing;
  const verdict = { work: row.name, against, measure: MEASURES[measure].title, bound };
  if (failed) return verdict;
  if (measure === 'throughput' && isClientBound(pairing)) {
    return { ...verdict, byCpu: true, ratio: ratioOf(theirs.map(MEASURES.cpu.of), ours.map(MEASURES.cpu.of)) };
  }
  const { of } = MEASURES[measure];
  return { ...verdict, ratio: ratioOf(ours.map(of), theirs.map(of)) };
}

/** It has to hold in every row, so the worst one is judged. */
function judgeLoadedMemory(pairings: Pairing[]): Verdict[] {
  return pairings
    .filter(({ row, failed }) => row.protocol === 'kafka' && !row.baseline && !failed)
    .map((pairing) => judgeTarget(pairing, LOADED_MEMORY))
    .toSorted((left, right) => (right.ratio?.median ?? 0) - (left.ratio?.median ?? 0))
    .slice(0, 1)
    .map((worst) => ({ ...worst, work: 'Resident memory under load, worst row', against: PEERS.kafka.title }));
}

function ratioOf(ourValues: number[], theirValues: number[]): Summary {
  const [ours, theirs] = [summarise(ourValues), summarise(theirValues)];
  return { median: ours.median / theirs.median, min: ours.min / theirs.max, max: ours.max / theirs.min };
}

/** How many times better than its target a ratio is. Below 1 is a miss. */
export function margin(ratio: number, bound: Bound): number {
  return 'atLeast' in bound ? ratio / bound.atLeast : bound.atMost / ratio;
}

export function isMet({ ratio, bound }: Verdict): boolean {
  return ratio !== undefined && margin(ratio.median, bound) >= 1;
}

/** Whether some runs fall on each side of the target. */
export function isClose({ ratio, bound }: Verdict): boolean {
  return ratio !== undefined && margin(ratio.min, bound) >= 1 !== margin(ratio.max, bound) >= 1;
}
