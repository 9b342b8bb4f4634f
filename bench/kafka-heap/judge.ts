import { figure, table } from '../report.ts';
import { summarise } from '../statistics.ts';
import type { Sample } from '../workload.ts';

/** Any lower, and Kafka would give away speed to its collector. Any higher, and the test would only find noise. */
const SUSTAINED_SHARE = 0.95;
const MIB = 1024 * 1024;

/** One Kafka process, and its runs by the row's name. */
export interface Trial {
  heapMb: number;
  idleResidentBytes?: number;
  samples: Record<string, Sample[]>;
  failure?: string;
}

function rate(samples: Sample[] = []): number {
  return summarise(samples.map(({ messagesPerSecond }) => messagesPerSecond)).median;
}

/** The geometric mean, over the rows, of its throughput over the reference's. */
function relativeThroughput(trial: Trial, reference: Trial): number {
  const ratios = Object.keys(reference.samples).map((row) => rate(trial.samples[row]) / rate(reference.samples[row]));
  return ratios.reduce((product, ratio) => product * ratio) ** (1 / ratios.length);
}

function largestFirst(trials: Trial[]): Trial[] {
  return trials.toSorted((left, right) => right.heapMb - left.heapMb);
}

/** The smallest heap that keeps up with the largest, as every heap between them does. */
export function smallestSustainingHeap(trials: Trial[]): number | undefined {
  const [reference, ...smaller] = largestFirst(trials);
  if (!reference || reference.failure !== undefined) return undefined;
  let smallest = reference;
  for (const trial of smaller) {
    if (trial.failure !== undefined || relativeThroughput(trial, reference) < SUSTAINED_SHARE) break;
    smallest = trial;
  }
  return smallest.heapMb;
}

export function renderTrials(trials: Trial[]): string {
  const sorted = largestFirst(trials);
  const [reference] = sorted;
  if (!reference || reference.failure !== undefined) return `The largest heap failed: ${reference?.failure}`;
  const rows = Object.keys(reference.samples);
  const cells = (trial: Trial): string[] => {
    if (trial.failure !== undefined) return [`failed: ${trial.failure}`, '', '', ''];
    const samples = Object.values(trial.samples).flat();
    return [
      rows.map((row) => figure(rate(trial.samples[row]) / 1000)).join(' / '),
      `${relativeThroughput(trial, reference).toFixed(2)}x`,
      `${figure(100 * Math.max(...samples.map(({ collectorShare }) => collectorShare)))}%`,
      [trial.idleResidentBytes ?? Number.NaN, Math.max(...samples.map(({ peakResidentBytes }) => peakResidentBytes))]
        .map((bytes) => figure(bytes / MIB))
        .join(' / '),
    ];
  };
  const head = [
    'Heap, MiB',
    'Thousands of messages a second, by row',
    'Against the largest',
    "Collector's share of CPU, at most",
    'Resident MiB: idle / peak',
  ];
  return [
    table(
      head,
      sorted.map((trial) => [String(trial.heapMb), ...cells(trial)]),
    ),
    `The rows are: ${rows.join('; ')}.`,
    `The smallest heap that keeps ${SUSTAINED_SHARE * 100}% of the throughput is ${smallestSustainingHeap(trials)} MiB.`,
  ].join('\n\n');
}
