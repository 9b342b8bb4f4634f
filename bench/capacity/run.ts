// `npm run bench:capacity`: how much a broker can hold. The tables go to stdout and progress to stderr.
import { Option } from 'commander';
import { interruptSignal } from '../../compat-tests/support/interrupt.ts';
import { runScript } from '../../compat-tests/support/programs.ts';
import { type Broker, type BrokerName, headrace, RABBITMQ } from '../brokers.ts';
import { describeSetUp } from '../facts.ts';
import { table } from '../report.ts';
import { backlog } from './backlog.ts';
import { ExitCode, type ScenarioOptions, scenarioCommand, sizeOf } from './command-line.ts';
import { delayed } from './delayed.ts';
import { hasFailed, type Outcome, renderScenario } from './outcome.ts';
import { play } from './play.ts';
import { replyQueues } from './reply-queues.ts';
import type { Note, Scenario } from './scenario.ts';
import { headraceSubject, rabbitMqSubject } from './subject.ts';

const SCENARIOS = [backlog, replyQueues, delayed];

interface Options extends ScenarioOptions {
  broker?: BrokerName;
}

function parseOptions(): Options {
  return scenarioCommand('npm run bench:capacity --', SCENARIOS)
    .description('Measures how much a broker can hold, prints Markdown tables, and fails if a limit is passed.')
    .addOption(new Option('--broker <name>', 'run one broker alone').choices(['headrace', 'rabbitmq']))
    .parse()
    .opts<Options>();
}

async function playOn(
  broker: Broker,
  scenario: Scenario,
  options: Options,
  interrupted: AbortSignal,
): Promise<Outcome> {
  const nodeFlags = [...options.nodeFlag, ...(scenario.nodeFlags ?? [])];
  const subject = await (broker.name === 'headrace' ? headraceSubject(nodeFlags) : rabbitMqSubject());
  const run = (note: Note): Promise<void> => scenario.run(subject, sizeOf(scenario, options.scale), note);
  return { broker, ...(await play(`${broker.title}: ${scenario.name}`, subject, run, interrupted)) };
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
      outcomes.push(await playOn(broker, scenario, options, interrupted));
      if (interrupted.aborted) process.exit(ExitCode.interrupted);
    }
    console.log(`\n${renderScenario(scenario.title(sizeOf(scenario, options.scale)), outcomes)}`);
    if (outcomes.some(hasFailed)) exitCode = ExitCode.failed;
  }
  return exitCode;
});
