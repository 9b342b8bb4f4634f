import { isClientBound, type Pairing, PEERS, pair } from '../pairing.ts';
import { compare, figure, table } from '../report.ts';
import { type Footprint, footprintsOf, type Results } from '../results.ts';
import type { Row } from '../rows.ts';
import { summarise } from '../statistics.ts';
import type { Latency, Protocol, Sample } from '../workload.ts';

const MIB = 1024 * 1024;
const PROTOCOLS = ['kafka', 'amqp'] as const;
const LEGEND =
  'Each figure is the median of the runs, with the lowest and highest in brackets. In a pair, Headrace comes first. ' +
  '`~` marks a ratio whose ranges overlap, and † a row that the client limits on both sides.';

const FOOTPRINT: Record<string, (footprint: Footprint) => number> = {
  'Spawn to first acknowledged message, ms': ({ startMs }) => startMs,
  'Idle resident memory, MiB': ({ idleResidentBytes }) => idleResidentBytes / MIB,
};

export function renderDetails(rows: readonly Row[], results: Results): string {
  const pairings = rows
    .map((row) => pair(row, results))
    .filter(({ row, ours, theirs }) => ours.length > 0 || (theirs.length > 0 && !row.baseline));
  const isPaced = ({ ours, theirs }: Pairing): boolean => [...ours, ...theirs].some(({ latency }) => latency);
  const flatOut = pairings.filter((pairing) => !isPaced(pairing));
  const againstPeer = (protocol: Protocol): string[] => {
    const { title } = PEERS[protocol];
    return throughputTable(
      `Against ${title}`,
      title,
      flatOut.filter(({ row }) => row.protocol === protocol && !row.baseline),
    );
  };
  return [
    LEGEND,
    ...PROTOCOLS.flatMap(againstPeer),
    ...throughputTable(
      'Across protocols',
      'Baseline',
      flatOut.filter(({ row }) => row.baseline),
    ),
    ...latencyTable(pairings.filter(isPaced)),
    ...footprintTable(results),
  ].join('\n\n');
}

function section(title: string, head: string[], lines: string[][]): string[] {
  return lines.length === 0 ? [] : [`### ${title}`, table(head, lines)];
}

/** Ours, theirs and their ratio. What was not run is left blank. */
function spreads<T>(ours: T[], theirs: T[], of: (run: T) => number): string[] {
  const cells = compare([ours, theirs].filter((runs) => runs.length > 0).map((runs) => summarise(runs.map(of))));
  if (theirs.length === 0) return [...cells, '', ''];
  return ours.length === 0 ? ['', ...cells, ''] : cells;
}

function medians({ ours, theirs }: Pairing, of: (sample: Sample) => number): string {
  return [ours, theirs]
    .filter((samples) => samples.length > 0)
    .map((samples) => figure(summarise(samples.map(of)).median))
    .join(' / ');
}

function throughputTable(title: string, other: string, pairings: Pairing[]): string[] {
  const costs: Record<string, (sample: Sample) => number> = {
    'Broker CPU, µs a message': (sample) => sample.cpuMicrosecondsPerMessage,
    'Peak MiB resident': (sample) => sample.peakResidentBytes / MIB,
    'MiB written a run': (sample) => Math.round(sample.diskWrittenBytes / MIB),
    'Client cores': (sample) => Number(sample.clientCores.toFixed(2)),
  };
  return section(
    title,
    ['Thousands of messages a second', 'Headrace', other, 'Ratio', ...Object.keys(costs)],
    pairings.map((pairing) => [
      `${pairing.row.name}${isClientBound(pairing) ? ' †' : ''}`,
      ...spreads(pairing.ours, pairing.theirs, (sample) => sample.messagesPerSecond / 1000),
      ...Object.values(costs).map((of) => medians(pairing, of)),
    ]),
  );
}

function latencyTable(pairings: Pairing[]): string[] {
  const at = (percentile: keyof Latency) => (sample: Sample) => sample.latency?.[percentile] ?? Number.NaN;
  return section(
    'Latency',
    ['End-to-end p99, ms', 'Headrace', 'Peer', 'Ratio', 'p50', 'p99.9', 'Broker CPU, µs a message'],
    pairings.map((pairing) => [
      pairing.row.name,
      ...spreads(pairing.ours, pairing.theirs, at('p99Ms')),
      medians(pairing, at('p50Ms')),
      medians(pairing, at('p999Ms')),
      medians(pairing, (sample) => sample.cpuMicrosecondsPerMessage),
    ]),
  );
}

function footprintTable(results: Results): string[] {
  const lines = PROTOCOLS.flatMap((protocol) => {
    const { name, title } = PEERS[protocol];
    const [ours, theirs] = [footprintsOf(results, protocol, 'headrace'), footprintsOf(results, protocol, name)];
    if (ours.length + theirs.length === 0) return [];
    return Object.entries(FOOTPRINT).map(([measure, of]) => [measure, title, ...spreads(ours, theirs, of)]);
  });
  return section('Start and idle', ['Measure', 'Against', 'Headrace', 'Peer', 'Ratio'], lines);
}
