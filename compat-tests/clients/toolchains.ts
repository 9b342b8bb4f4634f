import { createHash } from 'node:crypto';
import { copyFile, mkdir, readdir, readFile, symlink } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { INSTALL_TIMEOUT_MS, installOnce } from '../peers/cache.ts';
import { type Command, requireProgram, runProgram } from '../support/programs.ts';

/** What the programs of every protocol share. */
const COMMON_DIR = fileURLToPath(new URL('common', import.meta.url));
/** These programs are short, so a quick start is worth more than peak speed. */
const JVM_FLAGS = ['-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];
const JDK_REMEDY = 'install a JDK, 17 or newer, for example with `apt install default-jdk-headless`';
const MAVEN = { program: 'mvn', remedy: 'install Apache Maven, for example with `apt install maven`' };
const PYTHON = {
  program: 'python3',
  remedy: 'install Python 3.10 or newer, for example with `apt install python3-venv`',
};
const NPM = { program: 'npm', remedy: 'install Node.js with npm' };
const GO_REMEDY = 'install the Go release that go.mod names, or a newer one';

/** Builds a folder's programs into `outputDir`. The result starts the one that `args` pick. */
type Build = (sourceDir: string, outputDir: string) => Promise<Command>;

/** Compiles the folder's Java files against its pom.xml. The first argument is a main class. */
export const buildJava: Build = async (sourceDir, outputDir) => {
  const sources = (await readdir(sourceDir)).filter((name) => name.endsWith('.java'));
  return buildJavaWith('pom.xml', sources, sourceDir, outputDir);
};

export async function buildJavaWith(
  pomFile: string,
  sources: string[],
  sourceDir: string,
  outputDir: string,
): Promise<Command> {
  requireProgram('javac', JDK_REMEDY);
  requireProgram('java', JDK_REMEDY);
  const pom = join(sourceDir, pomFile);
  const installed = await installOnce(await cacheName('java', pom), MAVEN, async (directory) => {
    await mkdir(directory);
    await copyFile(pom, join(directory, 'pom.xml'));
    await run('mvn', ['--batch-mode', '--quiet', 'dependency:copy-dependencies', '-DoutputDirectory=libs'], directory);
  });
  const classPath = ['-cp', [outputDir, join(installed, 'libs', '*')].join(delimiter)];
  const flags = [
    ...JVM_FLAGS.map((flag) => `-J${flag}`),
    '-proc:none',
    '-encoding',
    'UTF-8',
    '-sourcepath',
    COMMON_DIR,
  ];
  await run('javac', [...flags, ...classPath, '-d', outputDir, ...sources], sourceDir);
  const properties = [`-Djava.io.tmpdir=${outputDir}`, '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn'];
  return { command: 'java', args: [...JVM_FLAGS, ...properties, ...classPath] };
}

/** Installs the folder's requirements.txt in a virtual environment, and runs its main.py. */
export const buildPython: Build = (sourceDir) => buildPythonWith('requirements.txt', sourceDir);

export async function buildPythonWith(requirementsFile: string, sourceDir: string): Promise<Command> {
  const requirements = join(sourceDir, requirementsFile);
  const environment = await installOnce(await cacheName('python', requirements), PYTHON, async (directory) => {
    await run('python3', ['-m', 'venv', directory], sourceDir);
    await run(join(directory, 'bin', 'pip'), ['install', '--quiet', '--requirement', requirements], sourceDir);
  });
  const python = join(environment, 'bin', 'python');
  // -B keeps bytecode out of the source tree.
  return { command: 'env', args: [`PYTHONPATH=${COMMON_DIR}`, python, '-B', join(sourceDir, 'main.py')] };
}

/** Go checks the modules against go.sum, and keeps them and their object code in its own caches. */
export const buildGo: Build = async (sourceDir, outputDir) => {
  requireProgram('go', GO_REMEDY);
  const program = join(outputDir, 'checks');
  await run('go', ['build', '-mod=readonly', '-buildvcs=false', '-o', program, '.'], sourceDir);
  return { command: program, args: [] };
};

function copyFiles(names: string[], from: string, to: string): Promise<unknown> {
  return Promise.all(names.map((name) => copyFile(join(from, name), join(to, name))));
}

/** Installs the folder's package-lock.json, and resolves to the directory that has the node_modules. */
export async function installNodePackages(sourceDir: string): Promise<string> {
  return installOnce(await cacheName('node', join(sourceDir, 'package-lock.json')), NPM, async (directory) => {
    await mkdir(directory);
    await copyFiles(['package.json', 'package-lock.json'], sourceDir, directory);
    await run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], directory);
  });
}

/** Runs a copy of the folder's main.ts from where it can find its packages. */
export const buildNode: Build = async (sourceDir, outputDir) => {
  const installed = await installNodePackages(sourceDir);
  await copyFiles(['package.json', 'tsconfig.json', 'main.ts'], sourceDir, outputDir);
  await symlink(join(installed, 'node_modules'), join(outputDir, 'node_modules'));
  const node = [process.execPath, '--import', import.meta.resolve('tsx'), join(outputDir, 'main.ts')];
  return { command: 'env', args: [`TSX_TSCONFIG_PATH=${join(outputDir, 'tsconfig.json')}`, ...node] };
};

/** Makes the `prepare` functions of clients that share a folder, which is built once for them all. */
export function programsIn(
  sourceDir: string,
  build: Build,
): (name: string) => (scratchDir: string) => Promise<Command> {
  let built: Promise<Command> | undefined;
  return (name) => async (scratchDir) => {
    built ??= build(sourceDir, scratchDir);
    const { command, args } = await built;
    return { command, args: [...args, name] };
  };
}

/** Named after the pinned versions, so that changing one installs afresh. */
async function cacheName(language: string, pinsFile: string): Promise<string> {
  const pins = await readFile(pinsFile);
  return `clients-${language}-${createHash('sha256').update(pins).digest('hex').slice(0, 12)}`;
}

async function run(command: string, args: string[], cwd: string): Promise<void> {
  await runProgram({ command, args }, { cwd, timeoutMs: INSTALL_TIMEOUT_MS });
}
