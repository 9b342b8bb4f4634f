import type { Command } from '../support/programs.ts';
import { classPathOf, installJars } from './maven.ts';

const PERF_TEST_VERSION = '2.22.1';
const INSTALL_NAME = `perf-test-${PERF_TEST_VERSION}`;

/** Fetches RabbitMQ PerfTest from Maven Central unless it is cached, and returns its directory. */
export function installPerfTest(): Promise<string> {
  return installJars(INSTALL_NAME, [['com.rabbitmq', 'perf-test', PERF_TEST_VERSION]]);
}

/** `installPerfTest()` must have finished before it is run. */
export function perfTestCommand(args: string[]): Command {
  return {
    command: 'java',
    args: ['-Xmx512m', '-cp', classPathOf(INSTALL_NAME), 'com.rabbitmq.perf.PerfTest', ...args],
  };
}
