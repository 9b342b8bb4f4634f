// `npm run bench:capacity`: how much a broker can hold. The tables go to stdout and progress to stderr.
import { once } from 'node:events';
import { Command, Option } from 'commander';
import { interruptSignal } from '../../compat-tests/support/interrupt.ts';
import { runScript } from '../../compat-tests/support/programs.ts';
import { type Broker, type BrokerName, headrace, RABBITMQ } from '../brokers.ts';
import { describeSetUp } from '../facts.ts';
import { collect, pattern, positiveNumber } from '../options.ts';
import { table } from '../report.ts';
import { backlog } from './backlog.ts';
import { delayed } from './delayed.ts';
import { hasFailed, type Outcome, renderScenario } from './outcome.ts';
import { replyQueues } from './reply-queues.ts';
import { type Finding, format, type Scenario } from './scenario.ts';
import { headraceSubject, rabbitMqSubject } from './subject.ts';

const SCENARIOS = [backlog, replyQueues, delayed];
const ExitCode = { failed: 1, usage: 2, interrupted: 130 } as const;

interface Options {
  only?: RegExp;
  broker?: BrokerName;
  scale: number;
  nodeFlag: string[];
}

function parseOptions(): Options {
  const names = SCENARIOS.map(({ name }) => name).join(', ');
  return new Command('npm run bench:capacity --')
    .description('Measures how much a broker can hold, prints Markdown tables, and fails if a limit is passed.')
    .option('--only <pattern>', `run the scenarios whose names match this regular expression: ${names}`, pattern)
    .addOption(new Option('--broker <name>', 'run one broker alone').choices(['headrace', 'rabbitmq']))
    .option('--scale <factor>', 'multiply the size of each scenario, as in 0.1', positiveNumber, 1)
    .option('--node-flag <flag>', "a flag for Headrace's Node, as in --node-flag=--cpu-prof; repeatable", collect, [])
    .parse()
    .opts<Options>();
}

function sizeOf(scenario: Scenario, { scale }: Options): number {
  return Math.max(1, Math.round(scenario.fullSize * scale));
}

async function play(scenario: Scenario, broker: Broker, options: Options, interrupted: AbortSignal): Promise<Outcome> {
  const nodeFlags = [...options.nodeFlag, ...(scenario.nodeFlags ?? [])];
  const subject = await (broker.name === 'headrace' ? headraceSubject(nodeFlags) : rabbitMqSubject());
  const findings: Finding[] = [];
  const note = (finding: Finding): void => {
    findings.push(finding);
    console.error(`${broker.title}: ${scenario.name}: ${finding.title}: ${format(finding.value)}`);
  };
  try {
    // What is left of an interrupted scenario fails once the broker is stopped.
    interrupted.throwIfAborted();
    await Promise.race([scenario.run(subject, sizeOf(scenario, options), note), once(interrupted, 'abort')]);
    return { broker, findings };
  } catch (error) {
    console.error(error, `\n${subject.output()}`);
    return { broker, findings, failure: error instanceof Error ? error.message : String(error) };
  } finally {
    await subject.stop();
  }
}

await runScript(async () => {
  const options = parseOptions();
  const chosen = [headrace(options.nodeFlag), RABBITMQ].filter(({ name }) => name === (options.broker ?? name));
  const plan = SCENARIOS.filter(({ name }) => options.only?.test(name) ?? true)
    .map((scenario) => ({ scenario, brokers: chosen.filter(({ name }) => name === 'headrace' || scenario.runsOnPeer) }))
    .filter(({ brokers }) => brokers.length > 0);
  if (plan.length === 0 || process.platform !== 'linux') {
    console.error(plan.length === 0 ? 'No scenario matches --only and --broker' : 'This reads /proc: run it on Linux');
    return ExitCode.usage;
  }
  const used = [...new Set(plan.flatMap(({ brokers }) => brokers))];
  for (const broker of used) await broker.install();
  console.log(table(['Setting', 'Value'], await describeSetUp(used, options)));

  const interrupted = interruptSignal();
  let exitCode = 0;
  for (const { scenario, brokers } of plan) {
    const outcomes: Outcome[] = [];
    for (const broker of brokers) {
      outcomes.push(await play(scenario, broker, options, interrupted));
      if (interrupted.aborted) process.exit(ExitCode.interrupted);
    }
    console.log(`\n${renderScenario(scenario.title(sizeOf(scenario, options)), outcomes)}`);
    if (outcomes.some(hasFailed)) exitCode = ExitCode.failed;
  }
  return exitCode;
});
