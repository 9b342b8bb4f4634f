import type { BrokerName } from '../brokers.ts';
import { DEFAULT_SETTINGS } from '../options.ts';
import { emptyResults, type Results } from '../results.ts';
import type { Row } from '../rows.ts';
import type { Sample } from '../workload.ts';

export function row(name: string, changes: Partial<Row> = {}): Row {
  const workload = (): Promise<Sample> => Promise.reject(new Error('This row is only for judging'));
  return { name, protocol: 'kafka', durability: 'os', messageBytes: 100, workload, ...changes };
}

export function sample(changes: Partial<Sample> = {}): Sample {
  return {
    messagesPerSecond: 1000,
    cpuMicrosecondsPerMessage: 1,
    compilerCores: 0,
    collectorShare: 0,
    peakResidentBytes: 1024 * 1024,
    clientCores: 0.1,
    messages: 1000,
    diskReadBytes: 0,
    diskWrittenBytes: 0,
    ...changes,
  };
}

/** Each entry lists a row's runs on one broker. A number is a rate, and a string a failure. */
export function resultsOf(...entries: [string, BrokerName, (number | string | Partial<Sample>)[]][]): Results {
  const outcome = (run: number | string | Partial<Sample>) =>
    typeof run === 'string'
      ? { failure: run }
      : { sample: sample(typeof run === 'number' ? { messagesPerSecond: run } : run) };
  const runs = entries.flatMap(([name, broker, list]) =>
    list.map((run, index) => ({ row: name, broker, round: index + 1, ...outcome(run) })),
  );
  return { ...emptyResults(DEFAULT_SETTINGS), runs };
}
