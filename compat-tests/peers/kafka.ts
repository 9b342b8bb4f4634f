import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Command, runProgram } from '../support/programs.ts';
import { ServerProcess } from '../support/server-process.ts';
import { answers, freePorts, LOOPBACK } from './loopback.ts';
import { type Artifact, classPathOf, installJars, loggingFlagOf, type Properties, writeProperties } from './maven.ts';

export const KAFKA_VERSION = '4.2.1';
const INSTALL_NAME = `kafka-${KAFKA_VERSION}`;
/** The heap that Kafka's own start script gives a broker. */
const DEFAULT_HEAP_MB = 1024;
/** The collector settings of Kafka's own scripts, so that the benchmark measures Kafka as it ships. */
const JVM_FLAGS = [
  '-server',
  '-XX:+UseG1GC',
  '-XX:MaxGCPauseMillis=20',
  '-XX:InitiatingHeapOccupancyPercent=35',
  '-XX:+ExplicitGCInvokesConcurrent',
  '-XX:MaxInlineLevel=15',
  '-Djava.awt.headless=true',
];
/** Size 10, key 18, version 0, correlation id 1, null client id. */
const API_VERSIONS_REQUEST = Buffer.from('0000000a0012000000000001ffff', 'hex');

const ARTIFACTS: Artifact[] = [
  ['org.apache.kafka', 'kafka_2.13', KAFKA_VERSION],
  ['org.apache.kafka', 'kafka-tools', KAFKA_VERSION],
  // Kafka's release adds this binding. Without it the broker and the tools log nothing, errors included.
  ['org.apache.logging.log4j', 'log4j-slf4j-impl', '2.25.4'],
];

export interface KafkaOptions {
  /** Entries for server.properties, which override the defaults here. */
  properties?: Properties;
  heapMb?: number;
}

export interface KafkaPeer {
  /** `host:port` */
  endpoint: string;
  pid: number;
  dataDir: string;
  /** When the server was spawned, which is after its storage was formatted. */
  spawnedAtMs: number;
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
}

/** Fetches Kafka's broker and tools from Maven Central unless they are cached, and returns their directory. */
export function installKafka(): Promise<string> {
  return installJars(INSTALL_NAME, ARTIFACTS);
}

/** The command line of one of Kafka's Java tools. `installKafka()` must have finished before it is run. */
export function kafkaToolCommand(mainClass: string, args: string[]): Command {
  return javaCommand(['-Xmx512m'], mainClass, args);
}

/** Starts one KRaft node, broker and controller in one, on free loopback ports and an empty data directory. */
export async function startKafka(options: KafkaOptions = {}): Promise<KafkaPeer> {
  await installKafka();
  return startNode(newClusterId(), await freePorts('broker', 'controller'), options);
}

/** Starts several such nodes as one cluster. If one fails, the others are stopped. */
export async function startKafkaCluster(count: number, options: KafkaOptions = {}): Promise<KafkaPeer[]> {
  await installKafka();
  const ids = Array.from({ length: count }, (_, index) => index + 1);
  const ports = await freePorts(...ids.flatMap((id) => [`broker ${id}`, `controller ${id}`]));
  const voters = ids.map((id) => `${id}@${LOOPBACK}:${ports[`controller ${id}`]}`).join();
  const clusterId = newClusterId();
  const starts = ids.map((id) => {
    const own = { broker: ports[`broker ${id}`] as number, controller: ports[`controller ${id}`] as number };
    const properties = { 'node.id': id, 'controller.quorum.voters': voters, ...options.properties };
    return startNode(clusterId, own, { ...options, properties });
  });
  try {
    return await Promise.all(starts);
  } catch (error) {
    await Promise.allSettled(starts.map(async (start) => (await start).stop()));
    throw error;
  }
}

const newClusterId = (): string => randomBytes(16).toString('base64url');

async function startNode(
  clusterId: string,
  ports: { broker: number; controller: number },
  { properties = {}, heapMb = DEFAULT_HEAP_MB }: KafkaOptions,
): Promise<KafkaPeer> {
  const home = await mkdtemp(join(tmpdir(), 'headrace-peer-kafka-'));
  const removeHome = (): Promise<void> => rm(home, { recursive: true, force: true });
  try {
    const dataDir = join(home, 'data');
    const configFile = join(home, 'server.properties');
    await writeProperties(configFile, { ...singleNodeProperties(ports, dataDir), ...properties });
    await formatStorage(clusterId, configFile);

    const { command, args } = javaCommand([`-Xms${heapMb}m`, `-Xmx${heapMb}m`], 'kafka.Kafka', [configFile]);
    const server = new ServerProcess('Kafka', command, args, { cwd: home });
    await server.ready(() => answers(ports.broker, API_VERSIONS_REQUEST));
    return {
      endpoint: `${LOOPBACK}:${ports.broker}`,
      pid: server.pid,
      dataDir,
      spawnedAtMs: server.spawnedAtMs,
      // The data is about to be removed, so a clean shutdown would only cost time.
      stop: () => server.kill().then(removeHome),
    };
  } catch (error) {
    await removeHome();
    throw error;
  }
}

async function formatStorage(clusterId: string, configFile: string): Promise<void> {
  const args = ['format', `--cluster-id=${clusterId}`, '--config', configFile];
  await runProgram(kafkaToolCommand('kafka.tools.StorageTool', args));
}

function singleNodeProperties(ports: { broker: number; controller: number }, dataDir: string): Properties {
  return {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'controller.quorum.voters': `1@${LOOPBACK}:${ports.controller}`,
    'controller.listener.names': 'CONTROLLER',
    listeners: `PLAINTEXT://${LOOPBACK}:${ports.broker},CONTROLLER://${LOOPBACK}:${ports.controller}`,
    'advertised.listeners': `PLAINTEXT://${LOOPBACK}:${ports.broker}`,
    'log.dirs': dataDir,
    'offsets.topic.replication.factor': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'share.coordinator.state.topic.replication.factor': 1,
    'share.coordinator.state.topic.min.isr': 1,
  };
}

function javaCommand(heapFlags: string[], mainClass: string, args: string[]): Command {
  const installed = [loggingFlagOf(INSTALL_NAME), '-cp', classPathOf(INSTALL_NAME)];
  return { command: 'java', args: [...heapFlags, ...JVM_FLAGS, ...installed, mainClass, ...args] };
}
