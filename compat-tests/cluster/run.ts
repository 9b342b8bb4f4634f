// `npm run test:cluster`: the tests that need real ZooKeeper and bookies.
import { relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command as CommandLine, Option } from 'commander';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { runSuiteScript, runTests } from '../support/run-tests.ts';
import { IN_PROCESS_OTHER_VHOST } from '../support/target.ts';
import { describeLeftOut, type Folder, testFilesIn } from './short-form.ts';
import { ENTRY_VARIABLE, startBrokers } from './test-support/brokers.ts';
import { relayingEndpoints, untilBalanced } from './test-support/status.ts';
import {
  BROKER_COUNT_VARIABLE,
  type ClusterStorage,
  openClusterStorage,
  ZOOKEEPER_VARIABLE,
} from './test-support/storage.ts';

const HERE = fileURLToPath(new URL('.', import.meta.url));
const BROKER_COUNT = 3;
const BROKER_FLAGS = [
  ...['--kafka-initial-rebalance-delay', '0', '--log-level', 'warn'],
  ...['--amqp-virtual-hosts', IN_PROCESS_OTHER_VHOST],
  // The tests of compaction wait for it.
  ...['--retention-check-interval', '500ms'],
];
const SHOWN_LOG_CHARACTERS = 4000;
const LONG_FAULT_COUNT = 100;
/** The compat tests mostly wait, for timers and for syncs. */
const FILES_AT_ONCE = 2;
const SHORT_HELP = `--short injects each kind of fault once, in place of ${LONG_FAULT_COUNT} faults.
It leaves out the parts clients and exactly-once, and these test files:`;

interface Options {
  short?: boolean;
  entry?: string;
  only?: string[];
  match?: string;
}

interface Context extends Options {
  /** Started on first use. */
  storage(): Promise<ClusterStorage>;
  signal: AbortSignal;
}

interface Part {
  name: string;
  isLongOnly?: true;
  /** Resolves to an exit code. */
  run(context: Context): Promise<number>;
}

const entryFlags = ({ entry }: Context): string[] => (entry ? ['--entry', entry] : []);

async function environmentOf({ storage, entry }: Context): Promise<NodeJS.ProcessEnv> {
  const { zookeeper } = await storage();
  return { [ZOOKEEPER_VARIABLE]: zookeeper, [ENTRY_VARIABLE]: entry };
}

/** For tests that start their own brokers. */
async function clusterEnvironmentOf(context: Context): Promise<NodeJS.ProcessEnv> {
  return { ...(await environmentOf(context)), [BROKER_COUNT_VARIABLE]: String(BROKER_COUNT) };
}

function filesOf(folder: Folder, { short, match = '' }: Context): string[] {
  return testFilesIn(folder, short).filter((file) => relative(resolve(HERE, '..'), file).includes(match));
}

/** Gives `run` the variables that name three new broker processes. It fails too if one of them exits meanwhile. */
async function againstBrokers(context: Context, run: (environment: NodeJS.ProcessEnv) => Promise<number>) {
  const { zookeeper } = await context.storage();
  const brokers = await startBrokers(BROKER_COUNT, { zookeeper, args: BROKER_FLAGS, entry: context.entry });
  const started = [...brokers.running];
  try {
    const { amqp, http } = relayingEndpoints(await untilBalanced(zookeeper, brokers.root, BROKER_COUNT));
    const code = await run({
      ...(await clusterEnvironmentOf(context)),
      KAFKA_BROKERS: started.map(({ endpoints }) => endpoints.kafka).join(','),
      AMQP_URL: amqp,
      AMQP_MANAGEMENT_URL: http,
      AMQP_OTHER_VHOST: IN_PROCESS_OTHER_VHOST,
      PULSAR_URL: started[0].endpoints.native,
    });
    const exited = BROKER_COUNT - brokers.running.length;
    if ((code === 0 && exited === 0) || context.signal.aborted) return code;
    for (const { pid, output } of started) {
      console.log(`The end of the log of the broker with pid ${pid}:\n${output().slice(-SHOWN_LOG_CHARACTERS)}`);
    }
    if (exited > 0) console.log(`${exited} of the brokers exited by themselves`);
    return 1;
  } finally {
    await brokers.kill();
  }
}

const onSharedBrokers = (name: Folder): Part => ({
  name,
  run: (context) =>
    againstBrokers(context, (environment) => runTests(filesOf(name, context), environment, context.signal)),
});

const onOwnBrokers = (name: Folder): Part => ({
  name,
  async run(context) {
    const files = filesOf(name, context);
    return runTests(files, await clusterEnvironmentOf(context), context.signal, FILES_AT_ONCE);
  },
});

const PARTS: Part[] = [
  {
    name: 'cluster',
    run: async (context) => runTests(filesOf('cluster', context), await environmentOf(context), context.signal),
  },
  onSharedBrokers('kafka'),
  onSharedBrokers('amqp'),
  onOwnBrokers('native'),
  onOwnBrokers('together'),
  {
    name: 'clients',
    isLongOnly: true,
    run(context) {
      // Not the logins, which start a single node of their own.
      const flags = ['--only', ...(context.match ? [context.match] : ['kafka', 'amqp', 'native'])];
      return againstBrokers(context, (environment) =>
        runSuiteScript('clients/run.ts', flags, environment, context.signal),
      );
    },
  },
  {
    name: 'exactly-once',
    isLongOnly: true,
    run: async (context) =>
      runSuiteScript('exactly-once/run.ts', entryFlags(context), await clusterEnvironmentOf(context), context.signal),
  },
  {
    name: 'faults',
    run(context) {
      const length = context.short ? [] : ['--faults', String(LONG_FAULT_COUNT)];
      return runSuiteScript('cluster/faults/run.ts', [...length, ...entryFlags(context)], {}, context.signal);
    },
  },
];

function readOptions(): Options {
  const options: Options = new CommandLine('npm run test:cluster --')
    .description(`Starts ZooKeeper and four bookies, unless ${ZOOKEEPER_VARIABLE} names running ones.`)
    .option('--short', 'run a selection that takes a few minutes, described below')
    .option('--entry <file>', "start this file as Headrace's CLI, such as dist/src/cli/main.js")
    .addOption(new Option('--only <part...>', 'run these parts alone').choices(PARTS.map(({ name }) => name)))
    .option('--match <text>', 'run only the test files with this in their path, or the client of this name')
    .addHelpText('after', () => `\n${SHORT_HELP}\n${describeLeftOut()}`)
    .parse()
    .opts();
  return { ...options, entry: options.entry && resolve(options.entry) };
}

await runScript(async () => {
  const options = readOptions();
  let storage: Promise<ClusterStorage> | undefined;
  const context = { ...options, signal: interruptSignal(), storage: () => (storage ??= openClusterStorage()) };
  const parts = PARTS.filter(({ name, isLongOnly }) => options.only?.includes(name) ?? !(options.short && isLongOnly));
  const results: { name: string; code: number; seconds: number }[] = [];
  try {
    for (const { name, run } of parts) {
      if (context.signal.aborted) return 1;
      console.log(`\n== ${name}`);
      const startedAtMs = performance.now();
      results.push({ name, code: await run(context), seconds: Math.round((performance.now() - startedAtMs) / 1000) });
    }
  } finally {
    await (await storage?.catch(() => undefined))?.stop();
  }
  console.log();
  for (const { name, code, seconds } of results) console.log(`${code === 0 ? 'pass' : 'FAIL'}  ${name}  ${seconds} s`);
  return results.every(({ code }) => code === 0) ? 0 : 1;
});
