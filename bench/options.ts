import { Command, InvalidArgumentError, Option } from 'commander';
import { BROKER_NAMES, type BrokerName } from './brokers.ts';

export interface Options {
  only?: RegExp;
  broker?: BrokerName;
  runs: number;
  seconds: number;
  maxMib: number;
  warmUp: number;
  maxJvmWarmUp: number;
  kafkaHeapMb: number;
  nodeFlag: string[];
  list?: true;
}

/** Exits with a line of explanation if the command line is wrong. */
export function parseOptions(): Options {
  return new Command('npm run bench --')
    .description('Compares Headrace with Apache Kafka and RabbitMQ, and prints Markdown tables.')
    .option('--only <pattern>', 'run the rows whose names match this regular expression, in any case', pattern)
    .addOption(new Option('--broker <name>', 'run one broker alone').choices(BROKER_NAMES))
    .option('--runs <count>', 'runs of each row, each on a newly started broker', wholeNumber, 3)
    .option('--seconds <seconds>', 'length of a run', positiveNumber, 2)
    .option('--max-mib <MiB>', 'end a run early once it has sent this much', wholeNumber, 2048)
    .option('--warm-up <seconds>', 'unmeasured load on each newly started broker', number, 2)
    .option('--max-jvm-warm-up <seconds>', 'time, at each start, for repeating runs while a JVM compiles', number, 90)
    .option('--kafka-heap-mb <MiB>', "the size of Kafka's heap", wholeNumber, 1024)
    .option('--node-flag <flag>', "a flag for Headrace's Node, as in --node-flag=--cpu-prof; repeatable", collect, [])
    .option('--list', 'print the names of the chosen rows and exit')
    .parse()
    .opts<Options>();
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

function wholeNumber(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

export function collect(value: string, earlier: string[]): string[] {
  return [...earlier, value];
}
