import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { BROKER_NAMES, type BrokerName } from './brokers.ts';

/** What shapes the figures, and so has to be the same for all that are reported together. */
export interface Settings {
  runs: number;
  seconds: number;
  maxSeconds: number;
  minMib: number;
  maxMib: number;
  warmUp: number;
  maxJvmWarmUp: number;
  kafkaHeapMb: number;
  nodeFlag: string[];
}

export interface Options {
  settings: Settings;
  only?: RegExp;
  broker?: BrokerName;
  results: string;
  again?: RegExp;
  reportOnly?: true;
  write?: true;
  list?: true;
}

export const DEFAULT_SETTINGS: Settings = {
  runs: 3,
  seconds: 3,
  maxSeconds: 6,
  // Four of Headrace's journal files.
  minMib: 256,
  maxMib: 2048,
  // V8 needs this long to finish compiling, much as a JVM needs its own.
  warmUp: 6,
  maxJvmWarmUp: 120,
  // What `npm run bench:kafka-heap` finds.
  kafkaHeapMb: 512,
  nodeFlag: [],
};

/** Exits with a line of explanation if the command line is wrong. */
export function parseOptions(): Options {
  const defaults = DEFAULT_SETTINGS;
  const write = new Option('--write', 'run the growth scenarios too, and rewrite the docs, the plot and the README');
  const again = new Option('--again <pattern>', 'measure the matching parts of --results again').argParser(pattern);
  const command = new Command('npm run bench --')
    .description('Compares Headrace with Apache Kafka and RabbitMQ, and prints Markdown tables.')
    .addOption(write.conflicts(['only', 'broker']))
    .option('--only <pattern>', 'run the rows whose names match this regular expression, in any case', pattern)
    .addOption(new Option('--broker <name>', 'run one broker alone').choices(BROKER_NAMES))
    .option('--results <file>', 'where raw figures are saved; a file that exists is continued')
    .addOption(again.conflicts(['only', 'broker', 'reportOnly']))
    .option('--report-only', 'report what --results holds, and measure nothing')
    .option('--runs <count>', 'runs of each row, each on a newly started broker', wholeNumber, defaults.runs)
    .option('--seconds <seconds>', 'length of a run; given alone, it is not extended', positiveNumber, defaults.seconds)
    .option('--min-mib <MiB>', 'extend a run until it has sent this much', wholeNumber, defaults.minMib)
    .option('--max-seconds <seconds>', 'extend a run no further than this', positiveNumber, defaults.maxSeconds)
    .option('--max-mib <MiB>', 'end a run early once it has sent this much', wholeNumber, defaults.maxMib)
    .option('--warm-up <seconds>', 'unmeasured load on each newly started broker', number, defaults.warmUp)
    .option(
      '--max-jvm-warm-up <seconds>',
      'time for repeating runs while a JVM compiles',
      number,
      defaults.maxJvmWarmUp,
    )
    .option('--kafka-heap-mb <MiB>', "the size of Kafka's heap", wholeNumber, defaults.kafkaHeapMb)
    .option('--node-flag <flag>', "a flag for Headrace's Node, as in --node-flag=--cpu-prof; repeatable", collect, [])
    .option('--list', 'print the names of the chosen rows and exit')
    .parse();
  const {
    only,
    broker,
    results,
    again: redo,
    reportOnly,
    write: writes,
    list,
    ...settings
  } = command.opts<Settings & Partial<Omit<Options, 'settings'>>>();
  const isGiven = (name: keyof Settings): boolean => command.getOptionValueSource(name) === 'cli';
  if (isGiven('seconds') && !isGiven('maxSeconds')) settings.maxSeconds = settings.seconds;
  const file = results ?? newResultsFile('bench');
  return { settings, only, broker, results: file, again: redo, reportOnly, write: writes, list };
}

export function newResultsFile(kind: string): string {
  return join(tmpdir(), `headrace-${kind}-${new Date().toISOString().replaceAll(':', '')}.json`);
}

export function pattern(text: string): RegExp {
  try {
    return new RegExp(text, 'i');
  } catch {
    throw new InvalidArgumentError('Give a regular expression.');
  }
}

function number(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number that is not negative.');
  return Number(text);
}

export function positiveNumber(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return number(text);
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

export function collect(value: string, earlier: string[]): string[] {
  return [...earlier, value];
}
