// `npm run test:clients`: runs our programs for other people's clients against Headrace, or against the real broker.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command as CommandLine, Option } from 'commander';
import { startReferencePeers } from '../peers/reference.ts';
import { spawnHeadrace } from '../support/headrace-process.ts';
import { interruptSignal } from '../support/interrupt.ts';
import { type Command, runScript } from '../support/programs.ts';
import { amqpSuite } from './amqp/suite.ts';
import type { Client, Suite } from './client.ts';
import { kafkaSuite } from './kafka/suite.ts';
import { loginsSuite } from './logins/suite.ts';
import { nativeSuite } from './native/suite.ts';
import { type ClientResult, failuresOf, markdownTable } from './results.ts';
import { type Address, runClient } from './run-client.ts';

const SUITES: Suite[] = [kafkaSuite, amqpSuite, nativeSuite, loginsSuite];
/** The programs mostly wait for rebalances, so a few can share two cores. */
const PROGRAMS_AT_ONCE = 3;

interface Options {
  only?: string[];
  reference?: boolean;
  entry?: string;
  report?: string;
}

interface Program {
  name: string;
  command: Command;
}

interface Broker extends Address {
  log?(): string;
  stop(): Promise<unknown>;
}

function readOptions(): Options {
  const names = SUITES.flatMap((suite) => [suite.protocol, ...suite.clients.map((client) => client.name)]);
  return new CommandLine('npm run test:clients --')
    .description(
      `Starts Headrace, unless ${SUITES.flatMap((suite) => suite.variable ?? []).join(' or ')} names a running broker.`,
    )
    .addOption(
      new Option('--only <name...>', 'run these clients, or the clients of these protocols, alone').choices(names),
    )
    .addOption(new Option('--reference', 'start the real broker instead').conflicts('entry'))
    .option('--entry <file>', "start this file as Headrace's CLI, such as dist/src/cli/main.js")
    .option('--report <directory>', 'write a Markdown table of the results for each protocol, as PROTOCOL.md')
    .parse()
    .opts();
}

async function openBroker(suite: Suite, { reference, entry }: Options, scratchDir: string): Promise<Broker> {
  if (suite.startOwnBroker) return suite.startOwnBroker(scratchDir, entry && resolve(entry));
  const { variable = '' } = suite;
  if (reference && suite.reference) {
    const { environment, stop } = await startReferencePeers([suite.reference]);
    return { endpoint: String(environment[variable]), environment, stop };
  }
  const running = process.env[variable];
  if (running && !entry) return { endpoint: running, stop: async () => {} };
  const dataDir = await mkdtemp(join(scratchDir, 'data-'));
  const args = ['--kafka-initial-rebalance-delay', '0', '--log-level', 'warn'];
  const headrace = await spawnHeadrace({ dataDir, args, entry: entry && resolve(entry) });
  const endpoints: Record<string, string> = headrace.endpoints;
  const environment = suite.httpVariable ? { [suite.httpVariable]: headrace.endpoints.http } : {};
  return { endpoint: String(endpoints[suite.protocol]), environment, log: headrace.output, stop: headrace.stop };
}

/** Waits for every build even if one fails, so that none writes to the scratch directory after its removal. */
async function prepareAll(clients: Client[], scratchDir: string): Promise<Program[]> {
  const builds = clients.map(async ({ name, prepare }) => ({
    name,
    command: await prepare(await mkdtemp(join(scratchDir, `${name}-`))),
  }));
  await Promise.allSettled(builds);
  return Promise.all(builds);
}

async function runAll(programs: Program[], broker: Broker, signal: AbortSignal): Promise<ClientResult[]> {
  const results: ClientResult[] = [];
  const queue = programs.entries();
  const work = async (): Promise<void> => {
    for (const [index, { name, command }] of queue) results[index] = await runClient(name, command, broker, signal);
  };
  await Promise.all(Array.from({ length: PROGRAMS_AT_ONCE }, work));
  const hasFailed = results.some(({ checks }) => failuresOf(checks).length > 0);
  if (hasFailed && broker.log) console.log(`The end of Headrace's log:\n${broker.log()}`);
  return results;
}

async function runSuite(suite: Suite, options: Options, signal: AbortSignal): Promise<ClientResult[]> {
  const clients = suite.clients.filter(
    ({ name }) => options.only?.some((only) => only === name || only === suite.protocol) ?? true,
  );
  if (clients.length === 0 || signal.aborted) return [];
  if (options.reference && !suite.reference) {
    console.log(`The ${suite.protocol} clients are left out, as they have no reference broker.`);
    return [];
  }
  const scratchDir = await mkdtemp(join(tmpdir(), 'headrace-clients-'));
  const started: { stop(): Promise<unknown> }[] = [];
  try {
    const programs = await prepareAll(clients, scratchDir);
    const broker = await openBroker(suite, options, scratchDir);
    started.push(broker);
    const extras = await suite.startExtras?.(scratchDir, options.entry && resolve(options.entry));
    if (extras) started.push(extras);
    const environment = { ...broker.environment, ...extras?.environment };
    return await runAll(programs, { ...broker, environment }, signal);
  } finally {
    await Promise.all(started.map((each) => each.stop()));
    await rm(scratchDir, { recursive: true, force: true });
  }
}

await runScript(async () => {
  const options = readOptions();
  const interrupted = interruptSignal();
  const results: ClientResult[] = [];
  for (const suite of SUITES) {
    const ofSuite = await runSuite(suite, options, interrupted);
    results.push(...ofSuite);
    if (options.report && ofSuite.length > 0 && !interrupted.aborted)
      await writeFile(join(options.report, `${suite.protocol}.md`), markdownTable(ofSuite));
  }
  const checks = results.flatMap((result) => result.checks);
  const failed = failuresOf(checks).length;
  console.log(`${checks.length - failed} passed, ${failed} failed`);
  return failed === 0 && checks.length > 0 && !interrupted.aborted ? 0 : 1;
});
