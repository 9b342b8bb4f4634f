// `npm run bench`: compares Headrace with Kafka and RabbitMQ. The tables go to stdout and progress to stderr.
import { interruptSignal } from '../compat-tests/support/interrupt.ts';
import { runScript } from '../compat-tests/support/programs.ts';
import { headrace, peers } from './brokers.ts';
import { gatherFacts } from './facts.ts';
import { type Options, parseOptions } from './options.ts';
import { renderReport } from './report.ts';
import { ROWS } from './rows.ts';
import { type Comparison, schedule } from './schedule.ts';
import { type TurnResult, takeTurn } from './turn.ts';

const EXIT_USAGE = 2;
const EXIT_INTERRUPTED = 130;

function chooseComparisons(options: Options): Comparison[] {
  const ours = headrace(options.nodeFlag);
  const theirs = peers(options.kafkaHeapMb);
  return (['kafka', 'amqp'] as const)
    .map((protocol) => ({
      protocol,
      brokers: [ours, theirs[protocol]].filter(({ name }) => name === (options.broker ?? name)),
      rows: ROWS.filter((row) => row.protocol === protocol && (options.only?.test(row.name) ?? true)),
    }))
    .filter(({ brokers, rows }) => brokers.length > 0 && rows.length > 0);
}

async function compareBrokers(comparisons: Comparison[], options: Options): Promise<number> {
  const brokers = [...new Set(comparisons.flatMap((comparison) => comparison.brokers))];
  for (const broker of brokers) await broker.install();
  const facts = await gatherFacts(brokers, options);
  const interrupted = interruptSignal();
  const results: TurnResult[] = [];
  try {
    for (const turn of schedule(comparisons, options.runs)) results.push(await takeTurn(turn, options, interrupted));
  } catch (error) {
    if (interrupted.aborted) return EXIT_INTERRUPTED;
    throw error;
  }
  console.log(renderReport(facts, comparisons, results));
  return 0;
}

function refuse(reason: string): number {
  console.error(reason);
  return EXIT_USAGE;
}

await runScript(async () => {
  const options = parseOptions();
  const comparisons = chooseComparisons(options);
  if (comparisons.length === 0) return refuse('No row matches --only and --broker: --list alone names them all');
  if (options.list) {
    for (const row of comparisons.flatMap(({ rows }) => rows)) console.log(row.name);
    return 0;
  }
  if (process.platform !== 'linux') return refuse('The benchmark reads CPU and memory from /proc: run it on Linux');
  return compareBrokers(comparisons, options);
});
