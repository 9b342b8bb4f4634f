import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Command, requireProgram, runProgram } from '../support/programs.ts';
import { cachePath, INSTALL_TIMEOUT_MS, installOnce } from './cache.ts';

export const PERF_TEST_VERSION = '2.22.1';
const INSTALL_NAME = `perf-test-${PERF_TEST_VERSION}`;

const PROJECT_FILE = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>headrace</groupId>
  <artifactId>perf-test-peer</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>com.rabbitmq</groupId><artifactId>perf-test</artifactId><version>${PERF_TEST_VERSION}</version></dependency>
  </dependencies>
</project>
`;

/** Fetches RabbitMQ PerfTest from Maven Central unless it is cached, and returns its directory. */
export async function installPerfTest(): Promise<string> {
  requireProgram('java', 'install Java 17 or newer, for example with `apt install default-jre-headless`');
  const maven = { program: 'mvn', remedy: 'install Apache Maven, for example with `apt install maven`' };
  return installOnce(INSTALL_NAME, maven, async (directory) => {
    await mkdir(directory);
    await writeFile(join(directory, 'pom.xml'), PROJECT_FILE);
    const args = ['--batch-mode', '--quiet', 'dependency:copy-dependencies', '-DoutputDirectory=libs'];
    await runProgram({ command: 'mvn', args }, { cwd: directory, timeoutMs: INSTALL_TIMEOUT_MS });
  });
}

/** `installPerfTest()` must have finished before it is run. */
export function perfTestCommand(args: string[]): Command {
  const classPath = join(cachePath(INSTALL_NAME), 'libs', '*');
  return { command: 'java', args: ['-Xmx512m', '-cp', classPath, 'com.rabbitmq.perf.PerfTest', ...args] };
}
