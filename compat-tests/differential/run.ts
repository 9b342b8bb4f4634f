// `npm run test:differential`: plays random sequences of AMQP operations on Headrace and RabbitMQ, and compares them.
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { startRabbitMq } from '../peers/rabbitmq.ts';
import { spawnHeadrace } from '../support/headrace-process.ts';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { compare, describeDifference, likenessOf, type Players, shrink } from './compare.ts';
import { generate } from './generate.ts';
import { playerFor } from './play.ts';
import { THEMES } from './themes.ts';

/** A busy machine makes a few sequences inconclusive. This many mean that the barriers or the themes fail at their job. */
const MAX_INCONCLUSIVE_SHARE = 0.1;

interface Options {
  sequences: number;
  seed: string;
  first: number;
  concurrency: number;
  theme?: string[];
  maxDifferences: number;
  self?: boolean;
  verbose?: boolean;
  entry?: string;
}

type Stop = () => Promise<unknown>;

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

function readOptions(): Options {
  return new Command('npm run test:differential --')
    .description('Starts Headrace unless AMQP_URL names a broker, and RabbitMQ unless AMQP_REFERENCE_URL does.')
    .option('--sequences <count>', 'how many to play', wholeNumber, 200)
    .option('--seed <text>', 'repeat the sequences of an earlier run', randomBytes(4).toString('hex'))
    .option('--first <index>', 'start at this sequence of the seed', wholeNumber, 0)
    .option('--concurrency <count>', 'how many to play at once', wholeNumber, 8)
    .addOption(new Option('--theme <name...>', 'pass over sequences of other themes').choices(Object.keys(THEMES)))
    .option('--max-differences <count>', 'stop after this many that are unlike each other', wholeNumber, 3)
    .addOption(new Option('--self', 'play RabbitMQ against itself, which checks this test').conflicts('entry'))
    .option('--verbose', 'print inconclusive sequences too')
    .option('--entry <file>', "start this file as Headrace's CLI, such as dist/src/cli/main.js")
    .parse()
    .opts();
}

async function openReference(stops: Stop[]): Promise<string> {
  if (process.env.AMQP_REFERENCE_URL) return process.env.AMQP_REFERENCE_URL;
  const { url, stop } = await startRabbitMq();
  stops.push(stop);
  return url;
}

async function openSubject({ entry }: Options, stops: Stop[]): Promise<string> {
  if (process.env.AMQP_URL && !entry) return process.env.AMQP_URL;
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-differential-'));
  stops.push(() => rm(dataDir, { recursive: true, force: true }));
  const headrace = await spawnHeadrace({ dataDir, args: ['--log-level', 'error'], entry: entry && resolve(entry) });
  stops.push(async () => {
    await headrace.stop();
    if (headrace.output()) console.log(`The end of Headrace's log:\n${headrace.output()}`);
  });
  return headrace.endpoints.amqp;
}

async function playAll(players: Players, options: Options, signal: AbortSignal): Promise<boolean> {
  const tally = { same: 0, parted: 0, settled: 0, racy: 0, different: 0 };
  const shown = new Set<string>();
  let nextIndex = options.first;
  let started = 0;
  const work = async (): Promise<void> => {
    while (started < options.sequences && shown.size < options.maxDifferences && !signal.aborted) {
      const index = nextIndex++;
      const { theme, operations } = generate(options.seed, index);
      if (options.theme && !options.theme.includes(theme)) continue;
      started++;
      const verdict = await compare(players, operations);
      tally[verdict.kind]++;
      if (verdict.kind === 'same') continue;
      const likeness = likenessOf(verdict.difference);
      const isShrunk = verdict.kind === 'different' && !shown.has(likeness) && shown.size < options.maxDifferences;
      if (isShrunk) shown.add(likeness);
      const difference = isShrunk ? await shrink(players, verdict.difference) : verdict.difference;
      console.log(`${verdict.kind}: ${theme} sequence, --seed ${options.seed} --first ${index} --sequences 1`);
      if (isShrunk || options.verbose) console.log(`${describeDifference(difference)}\n`);
    }
  };
  await Promise.all(Array.from({ length: options.concurrency }, work));
  console.log(
    `${tally.same} the same, ${tally.parted} the same up to a documented difference, ` +
      `${tally.settled} the same on a slower replay, ${tally.racy} with a race in RabbitMQ, ${tally.different} different`,
  );
  const isConclusive = tally.settled + tally.racy <= Math.ceil(started * MAX_INCONCLUSIVE_SHARE);
  if (!isConclusive) console.log('Too many sequences were inconclusive.');
  return tally.same > 0 && tally.different === 0 && isConclusive && !signal.aborted;
}

await runScript(async () => {
  const options = readOptions();
  const interrupted = interruptSignal();
  const stops: Stop[] = [];
  try {
    const reference = playerFor(await openReference(stops));
    const subject = options.self ? reference : playerFor(await openSubject(options, stops));
    console.log(`Playing ${options.sequences} sequences with --seed ${options.seed}`);
    return (await playAll({ reference, subject }, options, interrupted)) ? 0 : 1;
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
});
