import { randomBytes } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Command, requireProgram, runProgram } from '../support/programs.ts';
import { ServerProcess } from '../support/server-process.ts';
import { cachePath, INSTALL_TIMEOUT_MS, installOnce } from './cache.ts';
import { answers, freePorts, LOOPBACK } from './loopback.ts';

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

const ARTIFACTS = [
  ['org.apache.kafka', 'kafka_2.13', KAFKA_VERSION],
  ['org.apache.kafka', 'kafka-tools', KAFKA_VERSION],
  // Kafka's release adds this binding. Without it the broker and the tools log nothing, errors included.
  ['org.apache.logging.log4j', 'log4j-slf4j-impl', '2.25.4'],
];

const LOG_CONFIG = `appender.stderr.type = Console
appender.stderr.name = stderr
appender.stderr.target = SYSTEM_ERR
appender.stderr.layout.type = PatternLayout
appender.stderr.layout.pattern = [%d] %p %m (%c)%n
rootLogger.level = WARN
rootLogger.appenderRef.stderr.ref = stderr
`;

export interface KafkaOptions {
  /** Entries for server.properties, which override the defaults here. */
  properties?: Record<string, string | number | boolean>;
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
export async function installKafka(): Promise<string> {
  requireProgram('java', 'install Java 17 or newer, for example with `apt install default-jre-headless`');
  const maven = { program: 'mvn', remedy: 'install Apache Maven, for example with `apt install maven`' };
  return installOnce(INSTALL_NAME, maven, async (directory) => {
    await mkdir(directory);
    await writeFile(join(directory, 'pom.xml'), projectFile());
    await writeFile(join(directory, 'log4j2.properties'), LOG_CONFIG);
    const args = ['--batch-mode', '--quiet', 'dependency:copy-dependencies', '-DoutputDirectory=libs'];
    await runProgram({ command: 'mvn', args }, { cwd: directory, timeoutMs: INSTALL_TIMEOUT_MS });
  });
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
    const settings = Object.entries({ ...singleNodeProperties(ports, dataDir), ...properties });
    await writeFile(configFile, settings.map(([key, value]) => `${key}=${value}\n`).join(''));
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

function singleNodeProperties(ports: { broker: number; controller: number }, dataDir: string): Record<string, unknown> {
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
  const directory = cachePath(INSTALL_NAME);
  const logging = `-Dlog4j2.configurationFile=${join(directory, 'log4j2.properties')}`;
  const classPath = ['-cp', join(directory, 'libs', '*')];
  return { command: 'java', args: [...heapFlags, ...JVM_FLAGS, logging, ...classPath, mainClass, ...args] };
}

function projectFile(): string {
  const dependencies = ARTIFACTS.map(
    ([group, artifact, version]) =>
      `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`,
  );
  return `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>headrace</groupId>
  <artifactId>kafka-peer</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    ${dependencies.join('\n    ')}
  </dependencies>
</project>
`;
}
