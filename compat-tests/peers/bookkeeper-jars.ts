import type { Command } from '../support/programs.ts';
import { type Artifact, classPathOf, installJars, loggingFlagOf } from './maven.ts';

export const BOOKKEEPER_VERSION = '4.17.3';
const INSTALL_NAME = `bookkeeper-${BOOKKEEPER_VERSION}`;

const ARTIFACTS: Artifact[] = [
  // It brings ZooKeeper with it.
  ['org.apache.bookkeeper', 'bookkeeper-server', BOOKKEEPER_VERSION],
  // BookKeeper marks these two as optional, but ZooKeeper's server does not start without them.
  ['io.dropwizard.metrics', 'metrics-core', '4.1.12.1'],
  ['org.xerial.snappy', 'snappy-java', '1.1.10.5'],
];

/** The shell's commands give their results as log lines, and only its log tells that AutoRecovery has started. */
const LOG_CONFIG = `appender.stdout.type = Console
appender.stdout.name = stdout
appender.stdout.layout.type = PatternLayout
appender.stdout.layout.pattern = %m%n
logger.commands.name = org.apache.bookkeeper.tools.cli
logger.commands.level = INFO
logger.commands.additivity = false
logger.commands.appenderRef.stdout.ref = stdout
logger.replication.name = org.apache.bookkeeper.replication
logger.replication.level = INFO
`;

/** Half a dozen of these JVMs share a laptop with the brokers, so they favour a quick start and a small footprint. */
const SMALL_JVM = ['-Xmx256m', '-XX:MaxDirectMemorySize=256m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];
const JVM_FLAGS = [
  ...['java.io', 'java.nio', 'java.util.zip', 'jdk.internal.misc'].map(
    (name) => `--add-opens=java.base/${name}=ALL-UNNAMED`,
  ),
  '-Dio.netty.tryReflectionSetAccessible=true',
  '-Djava.net.preferIPv4Stack=true',
  '-Dlog4j2.disableJmx=true',
];

/** Fetches BookKeeper and ZooKeeper from Maven Central unless they are cached, and returns their directory. */
export function installBookKeeper(): Promise<string> {
  return installJars(INSTALL_NAME, ARTIFACTS, LOG_CONFIG);
}

function bookKeeperClassPath(): string {
  return classPathOf(INSTALL_NAME);
}

/**
 * Runs a class, or a single `.java` file, with BookKeeper and ZooKeeper on the class path. `jvmFlags` override the
 * defaults. `installBookKeeper()` must have finished before it is run.
 */
export function bookKeeperCommand(main: string, args: string[], jvmFlags: string[] = []): Command {
  const flags = [...SMALL_JVM, ...JVM_FLAGS, loggingFlagOf(INSTALL_NAME), ...jvmFlags];
  return { command: 'java', args: [...flags, '-cp', bookKeeperClassPath(), main, ...args] };
}
