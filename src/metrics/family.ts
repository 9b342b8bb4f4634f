import { createHash } from 'node:crypto';
import { LATENCY_BOUNDS_MS, type Latencies } from '../../storage/latencies.ts';

/** A Kafka group's name can have 32 KiB, and would be repeated for each of its partitions. */
export const MAX_LABEL_LENGTH = 320;
const DIGEST_LENGTH = 16;

export type Labels = Readonly<Record<string, string | number>>;

export interface Sample {
  readonly labels: Labels;
  readonly value: number;
  /** A histogram's, with its suffix. */
  readonly metricName?: string;
}

/** A metric, and how its series follow from what a scrape has gathered. */
export interface Family<Facts> {
  readonly name: string;
  readonly help: string;
  readonly type: 'gauge' | 'counter' | 'histogram';
  /** Made as they are asked for, so that few live long enough to burden the collector. */
  samples(facts: Facts): Iterable<Sample>;
}

/** A row with no value has no series. */
type ValueOf<Row> = (row: Row) => number | boolean | null | undefined;

/** A name that is too long ends in its digest, so that it stays apart from others. */
export function labelOf(name: string): string {
  if (name.length <= MAX_LABEL_LENGTH) return name;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, DIGEST_LENGTH);
  return `${name.slice(0, MAX_LABEL_LENGTH - DIGEST_LENGTH - 1)}~${digest}`;
}

/** Declares metrics that have one series for each of the same rows, with the same labels. */
export class Table<Facts, Row> {
  readonly #rowsOf: (facts: Facts) => Iterable<Row>;
  readonly #labelsOf: (row: Row) => Labels;

  constructor(rowsOf: (facts: Facts) => Iterable<Row>, labelsOf: (row: Row) => Labels = () => ({})) {
    this.#rowsOf = rowsOf;
    this.#labelsOf = labelsOf;
  }

  gauge(name: string, help: string, read: ValueOf<Row>): Family<Facts> {
    return { name, help, type: 'gauge', samples: (facts) => this.#values(facts, read) };
  }

  counter(name: string, help: string, read: ValueOf<Row>): Family<Facts> {
    return { ...this.gauge(name, help, read), type: 'counter' };
  }

  /** In seconds. */
  histogram(name: string, help: string, read: (row: Row) => Latencies | undefined): Family<Facts> {
    const samples = (facts: Facts): Sample[] =>
      [...this.#rowsOf(facts)].flatMap((row) => {
        const latencies = read(row);
        return latencies ? histogramSamples(name, this.#labelsOf(row), latencies) : [];
      });
    return { name, help, type: 'histogram', samples };
  }

  *#values(facts: Facts, read: ValueOf<Row>): Generator<Sample> {
    for (const row of this.#rowsOf(facts)) {
      const value = read(row) ?? undefined;
      if (value !== undefined) yield { labels: this.#labelsOf(row), value: Number(value) };
    }
  }
}

function histogramSamples(name: string, labels: Labels, { latencyCounts, latencySumMs }: Latencies): Sample[] {
  let count = 0;
  const buckets = [...LATENCY_BOUNDS_MS.map((boundMs) => boundMs / 1000), '+Inf'].map((le, index) => {
    count += latencyCounts[index] ?? 0;
    return { metricName: `${name}_bucket`, labels: { ...labels, le }, value: count };
  });
  return [
    ...buckets,
    { metricName: `${name}_sum`, labels, value: latencySumMs / 1000 },
    { metricName: `${name}_count`, labels, value: count },
  ];
}
