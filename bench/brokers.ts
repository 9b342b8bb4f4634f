import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { installKafka, startKafka } from '../compat-tests/peers/kafka.ts';
import { installRabbitMq, startRabbitMq } from '../compat-tests/peers/rabbitmq.ts';
import { MissingProgramError } from '../compat-tests/support/programs.ts';
import { ServerProcess } from '../compat-tests/support/server-process.ts';
import { PEER_DURABILITY } from './rows.ts';
import type { Declaration, Durability, Protocol } from './workload.ts';

const HEADRACE_ENTRY = fileURLToPath(new URL('../dist/src/cli/main.js', import.meta.url));

export const KAFKA_PROPERTIES = {
  // These make a deleted topic's files go at once and not a minute later, which bounds disk use.
  'log.segment.delete.delay.ms': 100,
  'log.initial.task.delay.ms': 100,
  // A lone consumer has nobody to wait for.
  'group.initial.rebalance.delay.ms': 0,
};

export const BROKER_NAMES = ['headrace', 'kafka', 'rabbitmq'] as const;
export type BrokerName = (typeof BROKER_NAMES)[number];

export interface RunningBroker {
  endpoint: string;
  /** Set by a broker that serves more than one protocol. */
  endpoints?: Record<Protocol, string>;
  pid: number;
  dataDir: string;
  spawnedAtMs: number;
  /** The end of its log, where that is kept. */
  output?(): string;
  /** Ends the broker and removes its data. */
  stop(): Promise<void>;
}

export interface Broker {
  name: BrokerName;
  title: string;
  /** The durabilities that each of its processes serves. */
  processes: Durability[][];
  /** Fails before anything is measured if the broker cannot be had. */
  install(): Promise<unknown>;
  start(protocol: Protocol, durability: Durability): Promise<RunningBroker>;
  declaration(durability: Durability): Declaration;
}

export function headrace(nodeFlags: string[]): Broker {
  return {
    name: 'headrace',
    title: 'Headrace',
    processes: [['os'], ['fsync']],
    install: async () => {
      if (!existsSync(HEADRACE_ENTRY)) throw new MissingProgramError('Headrace is not built: run `npm run build`');
    },
    start: (protocol, durability) => startHeadrace(protocol, durability, nodeFlags),
    declaration: () => ({}),
  };
}

export const RABBITMQ: Broker = {
  name: 'rabbitmq',
  title: 'RabbitMQ',
  processes: [['os', 'fsync']],
  install: installRabbitMq,
  start: () => startRabbitMq().then((peer) => ({ ...peer, endpoint: peer.url })),
  declaration: (durability) => PEER_DURABILITY.amqp[durability],
};

export function peers(kafkaHeapMb: number): Record<Protocol, Broker> {
  return {
    kafka: {
      name: 'kafka',
      title: 'Kafka',
      processes: [['os', 'fsync']],
      install: installKafka,
      start: () => startKafka({ properties: KAFKA_PROPERTIES, heapMb: kafkaHeapMb }),
      declaration: (durability) => PEER_DURABILITY.kafka[durability],
    },
    amqp: RABBITMQ,
  };
}

async function startHeadrace(protocol: Protocol, durability: Durability, nodeFlags: string[]): Promise<RunningBroker> {
  const home = await mkdtemp(join(tmpdir(), 'headrace-bench-'));
  const removeHome = (): Promise<void> => rm(home, { recursive: true, force: true });
  try {
    const { server, endpoints, dataDir } = await launchHeadrace(home, nodeFlags, ['--durability', durability]);
    const { pid, spawnedAtMs } = server;
    // Node writes a profile only on a clean exit.
    const stop = (): Promise<void> => server.stop().then(removeHome);
    return { endpoint: endpoints[protocol], endpoints, pid, dataDir, spawnedAtMs, output: () => server.output, stop };
  } catch (error) {
    await removeHome();
    throw error;
  }
}

/** Starts the built broker on free ports, with whatever data an earlier one left in `home`. */
export async function launchHeadrace(
  home: string,
  nodeFlags: string[],
  settings: string[] = [],
): Promise<{ server: ServerProcess; endpoints: Record<Protocol | 'native', string>; dataDir: string }> {
  const [dataDir, readyFile] = [join(home, 'data'), join(home, 'ready.json')];
  await rm(readyFile, { force: true });
  const ports = ['--kafka-port', '0', '--amqp-port', '0', '--native-port', '0', '--http-port', '0'];
  const serve = ['serve', '--data-dir', dataDir, ...settings, ...ports, '--ready-file', readyFile];
  // Extra certificates cost any Node process up to 100 ms at start, and inherited options would go unreported.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };
  const server = new ServerProcess('Headrace', process.execPath, [...nodeFlags, HEADRACE_ENTRY, ...serve], { env });
  const endpoints = JSON.parse(await server.ready(async () => existsSync(readyFile) && readFile(readyFile, 'utf8')));
  return { server, endpoints, dataDir };
}
