import { readFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, machine, release, tmpdir, totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';
import { KAFKA_VERSION } from '../compat-tests/peers/kafka.ts';
import { RABBITMQ_VERSION } from '../compat-tests/peers/rabbitmq.ts';
import { runProgram } from '../compat-tests/support/programs.ts';
import { type Broker, type BrokerName, KAFKA_PROPERTIES } from './brokers.ts';
import type { Settings } from './options.ts';
import type { Fact } from './results.ts';

const PACKAGE_FILE = new URL('../package.json', import.meta.url);

type BrokerOptions = Pick<Settings, 'nodeFlag'> & Partial<Pick<Settings, 'kafkaHeapMb'>>;

const DESCRIBE: Record<BrokerName, (options: BrokerOptions) => Promise<string>> = {
  headrace: async ({ nodeFlag }) => {
    const { version } = JSON.parse(readFileSync(PACKAGE_FILE, 'utf8'));
    return [`${version} on Node ${process.versions.node}`, ...nodeFlag.map((flag) => `\`${flag}\``)].join(', ');
  },
  kafka: async ({ kafkaHeapMb }) => {
    const [java] = await outputLines('java', '--version');
    const properties = Object.entries(KAFKA_PROPERTIES).map(([key, value]) => `\`${key}=${value}\``);
    return [`${KAFKA_VERSION} on ${java}`, `heap of ${kafkaHeapMb} MiB`, ...properties].join(', ');
  },
  rabbitmq: async () => `${RABBITMQ_VERSION}, default settings, no plugins`,
};

/** What a reader needs in order to judge or repeat a run. Call it first, so that the load average is not the run's own. */
export async function gatherFacts(brokers: Broker[], settings: Settings): Promise<Fact[]> {
  const { runs, seconds, maxSeconds, minMib, maxMib, warmUp, maxJvmWarmUp } = settings;
  const extension = maxSeconds > seconds ? `; up to ${maxSeconds} s until ${minMib} MiB are sent` : '';
  return [
    ...(await describeSetUp(brokers, settings)),
    ['Runs', `${runs} of each row, each ending after ${seconds} s or ${maxMib} MiB${extension}`],
    ['Warm-up', `${warmUp} s, and up to ${maxJvmWarmUp} s more while a JVM is still compiling`],
  ];
}

/** The commit being measured, marked if files differ from it. */
export async function describeRevision(): Promise<string> {
  const repository = fileURLToPath(new URL('.', PACKAGE_FILE));
  const described = outputLines('git', '-C', repository, 'describe', '--always', '--dirty', '--exclude=*');
  // A copy from an archive has no history.
  return (await described.catch(() => []))[0] ?? 'unknown';
}

export async function describeSetUp(brokers: Broker[], options: BrokerOptions): Promise<[string, string][]> {
  const fileSystem = (await outputLines('df', '--output=fstype', tmpdir())).at(-1);
  const memory = `${(totalmem() / 1024 ** 3).toFixed(1)} GiB of memory`;
  const describe = async ({ name, title }: Broker): Promise<[string, string]> => [title, await DESCRIBE[name](options)];
  return [
    ['Hardware', `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, shared by broker and clients`],
    ['System', `Linux ${release()} ${machine()}, ${fileSystem}; load average ${loadavg()[0]?.toFixed(2)} beforehand`],
    ...(await Promise.all(brokers.map(describe))),
  ];
}

async function outputLines(command: string, ...args: string[]): Promise<string[]> {
  return (await runProgram({ command, args })).stdout.trim().split('\n');
}
