import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { requireProgram, runProgram } from '../support/programs.ts';
import { cachePath, INSTALL_TIMEOUT_MS, installOnce } from './cache.ts';

export type Artifact = readonly [group: string, name: string, version: string];

const LOG_CONFIG_FILE = 'log4j2.properties';
const LOG_CONFIG = `appender.stderr.type = Console
appender.stderr.name = stderr
appender.stderr.target = SYSTEM_ERR
appender.stderr.layout.type = PatternLayout
appender.stderr.layout.pattern = [%d] %p %m (%c)%n
rootLogger.level = WARN
rootLogger.appenderRef.stderr.ref = stderr
`;

/**
 * Fetches artifacts and what they depend on from Maven Central unless they are cached, and returns their directory.
 * `logConfig` is added to a Log4j configuration that sends warnings to stderr.
 */
export async function installJars(name: string, artifacts: readonly Artifact[], logConfig = ''): Promise<string> {
  requireProgram('java', 'install Java 17 or newer, for example with `apt install default-jre-headless`');
  const maven = { program: 'mvn', remedy: 'install Apache Maven, for example with `apt install maven`' };
  return installOnce(name, maven, async (directory) => {
    await mkdir(directory);
    await writeFile(join(directory, 'pom.xml'), projectFile(name, artifacts));
    await writeFile(join(directory, LOG_CONFIG_FILE), LOG_CONFIG + logConfig);
    const args = ['--batch-mode', '--quiet', 'dependency:copy-dependencies', '-DoutputDirectory=libs'];
    await runProgram({ command: 'mvn', args }, { cwd: directory, timeoutMs: INSTALL_TIMEOUT_MS });
  });
}

export function classPathOf(name: string): string {
  return join(cachePath(name), 'libs', '*');
}

export function loggingFlagOf(name: string): string {
  return `-Dlog4j2.configurationFile=${join(cachePath(name), LOG_CONFIG_FILE)}`;
}

export type Properties = Record<string, string | number | boolean>;

export function writeProperties(file: string, properties: Properties): Promise<void> {
  const lines = Object.entries(properties).map(([key, value]) => `${key}=${value}\n`);
  return writeFile(file, lines.join(''));
}

function projectFile(name: string, artifacts: readonly Artifact[]): string {
  const dependencies = artifacts.map(
    ([group, artifact, version]) =>
      `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`,
  );
  return `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>headrace</groupId>
  <artifactId>${name}</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    ${dependencies.join('\n    ')}
  </dependencies>
</project>
`;
}
