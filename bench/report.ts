import type { Broker } from './brokers.ts';
import { PEER_DURABILITY, type Row } from './rows.ts';
import type { Comparison } from './schedule.ts';
import { overlap, type Summary, summarise } from './statistics.ts';
import type { TurnResult } from './turn.ts';
import { isWarm, type Sample } from './workload.ts';

const MIB = 1024 * 1024;
const LEGEND =
  "Each figure is the median of the runs, with the lowest and highest in brackets. A ratio is Headrace's median over " +
  "the peer's; `~` marks one whose ranges overlap, so that these runs do not show which is ahead.";

interface Metric<Source> {
  title: string;
  of(source: Source): number;
}

const THROUGHPUT: Metric<Sample> = {
  title: 'Throughput, thousands of messages a second (higher is better)',
  of: (sample) => sample.messagesPerSecond / 1000,
};

const COSTS: Metric<Sample>[] = [
  { title: 'Broker CPU, microseconds a message (lower is better)', of: (sample) => sample.cpuMicrosecondsPerMessage },
  { title: 'Peak resident memory, MiB (lower is better)', of: (sample) => sample.peakResidentBytes / MIB },
];

const FOOTPRINT: Metric<TurnResult>[] = [
  { title: 'Spawn to first acknowledged message, ms', of: (result) => result.startMs },
  { title: 'Idle resident memory, MiB', of: (result) => result.idleResidentBytes / MIB },
];

export function renderReport(facts: [string, string][], comparisons: Comparison[], results: TurnResult[]): string {
  const sections = comparisons.flatMap((comparison) =>
    renderComparison(
      comparison,
      results.filter(({ turn }) => turn.protocol === comparison.protocol),
    ),
  );
  return [table(['Setting', 'Value'], facts), LEGEND, ...coldWarning(results), ...sections].join('\n\n');
}

function coldWarning(results: TurnResult[]): string[] {
  const cold = results.flatMap(({ samples }) => [...samples].filter(([, sample]) => !isWarm(sample)));
  const names = [...new Set(cold.map(([row]) => row.name))];
  if (names.length === 0) return [];
  return [`**The JVM was still compiling in these rows, so they understate the peer:** ${names.join('; ')}.`];
}

function renderComparison({ protocol, brokers, rows }: Comparison, results: TurnResult[]): string[] {
  const turnsOf = (broker: Broker): TurnResult[] => results.filter(({ turn }) => turn.broker === broker);
  const summaries = (row: Row, of: (sample: Sample) => number): Summary[] =>
    brokers.map((broker) =>
      summarise(
        turnsOf(broker)
          .flatMap(({ samples }) => samples.get(row) ?? [])
          .map(of),
      ),
    );
  const medians = (row: Row, of: (sample: Sample) => number): string =>
    summaries(row, of)
      .map(({ median }) => figure(median))
      .join(' / ');
  const titles = brokers.map(({ title }) => title);
  const columns = brokers.length > 1 ? [...titles, 'Ratio'] : titles;

  const throughput = rows.map((row) => [
    row.name,
    ...compare(summaries(row, THROUGHPUT.of)),
    medians(row, (sample) => (sample.messagesPerSecond * row.messageBytes) / 1e6),
    medians(row, (sample) => sample.clientCores),
  ]);
  const cost = ({ title, of }: Metric<Sample>): string =>
    table(
      [title, ...columns],
      rows.map((row) => [row.name, ...compare(summaries(row, of))]),
    );
  const footprint = FOOTPRINT.map(({ title, of }) => [
    title,
    ...compare(brokers.map((broker) => summarise(turnsOf(broker).map(of)))),
  ]);
  const { os, fsync } = PEER_DURABILITY[protocol];
  const peer = brokers.find(({ name }) => name !== 'headrace');
  return [
    `### ${protocol === 'kafka' ? 'Kafka' : 'AMQP'} clients: ${titles.join(' and ')}`,
    ...(peer ? [`${peer.title} runs \`os\` rows with ${os.label} and \`fsync\` rows with ${fsync.label}.`] : []),
    table([THROUGHPUT.title, ...columns, 'Payload MB/s', 'Client cores'], throughput),
    ...COSTS.map(cost),
    table(['Start and idle (lower is better)', ...columns], footprint),
  ];
}

/** A cell for each broker, and one for the ratio if there are two. */
export function compare(summaries: Summary[]): string[] {
  const cells = summaries.map(({ median, min, max }) =>
    min === max ? figure(median) : `${figure(median)} (${figure(min)}–${figure(max)})`,
  );
  const [ours, theirs] = summaries;
  if (!ours || !theirs) return cells;
  return [...cells, `${overlap(ours, theirs) ? '~' : ''}${(ours.median / theirs.median).toFixed(2)}x`];
}

export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

export function table(head: string[], body: string[][]): string {
  return [head, head.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
