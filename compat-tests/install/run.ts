// Installs the last commit as a user would, outside the checkout and with no compiler, and runs what was installed.
// `--node 26` also installs and runs the packed file under that release, which comes from conda-forge.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { installFromConda } from '../peers/conda.ts';
import { interruptSignal } from '../support/interrupt.ts';
import { requireProgram, runProgram, runScript } from '../support/programs.ts';
import { ServerProcess } from '../support/server-process.ts';
import { consumerFiles } from './consumer-files.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const COMPILERS = ['cc', 'c++', 'gcc', 'g++', 'clang', 'clang++', 'make', 'cmake', 'cargo'];
const NPM_TIMEOUT_MS = 600_000;

const npm = (cwd: string, ...args: string[]): Promise<unknown> =>
  runProgram({ command: 'npm', args: [...args, '--no-audit', '--no-fund'] }, { cwd, timeoutMs: NPM_TIMEOUT_MS });
const node = (cwd: string, ...args: string[]): Promise<{ stdout: string }> =>
  runProgram({ command: 'node', args }, { cwd });

/** Also keeps the checkout's own programs, which `npm run` puts on the PATH, from standing in for missing ones. */
async function hideCompilers(directory: string): Promise<void> {
  await mkdir(directory);
  const script = '#!/bin/sh\necho "$0: installing Headrace must not need a compiler" >&2\nexit 1\n';
  for (const name of COMPILERS) await writeFile(join(directory, name), script, { mode: 0o755 });
  const others = (process.env.PATH ?? '').split(delimiter).filter((path) => !path.startsWith(CHECKOUT));
  process.env.PATH = [directory, ...others].join(delimiter);
  process.env.CC = join(directory, 'cc');
  process.env.CXX = join(directory, 'c++');
}

async function pack(clone: string, destination: string): Promise<string> {
  await mkdir(destination);
  // Packing builds it.
  await npm(clone, 'ci', '--ignore-scripts');
  await npm(clone, 'pack', '--pack-destination', destination);
  const [tarball] = await readdir(destination);
  return join(destination, tarball);
}

async function install(application: string, source: string): Promise<void> {
  await mkdir(application);
  for (const [name, text] of consumerFiles(CHECKOUT, join(CHECKOUT, 'node_modules', '@types'))) {
    await writeFile(join(application, name), text);
  }
  await npm(application, 'install', source);
}

async function checkServe(application: string): Promise<void> {
  const readyFile = join(application, 'ready.json');
  const ports = ['--kafka-port', '0', '--amqp-port', '0', '--native-port', '0', '--http-port', '0'];
  const args = ['serve', '--data-dir', 'data', '--ready-file', readyFile, ...ports];
  const command = join(application, 'node_modules', '.bin', 'headrace');
  const server = new ServerProcess('Headrace', command, args, { cwd: application });
  try {
    const endpoints = await server.ready(async () => existsSync(readyFile) && readFile(readyFile, 'utf8'));
    await node(application, 'client.js', endpoints);
    await node(application, '--no-addons', 'native-client.js', endpoints);
    await node(application, 'http-port.js', endpoints);
    const { stdout } = await node(application, command, 'peek', 'installed', '--url', JSON.parse(endpoints).http);
    assert.match(stdout, /^ {4}hello$/m);
    assert.deepEqual(await server.stop(), { code: 0, signal: null }, `no clean exit\n${server.output}`);
  } finally {
    await server.kill();
  }
}

const CHECKS: [string, (application: string) => Promise<unknown>][] = [
  ['headrace serve carries messages, serves the console and exits 0 on SIGTERM', checkServe],
  [
    'a script that uses startBroker() exits by itself',
    async (application) => assert.match((await node(application, 'embedded.js')).stdout, /^stopped$/m),
  ],
  [
    'headrace exec runs a CommonJS script that uses headrace/testing',
    (application) => node(application, join('node_modules', '.bin', 'headrace'), 'exec', '--', 'node', 'testing.cjs'),
  ],
  ['the codecs load', (application) => node(application, 'codecs.js')],
  [
    'the declarations type-check',
    (application) => node(application, join(CHECKOUT, 'node_modules', 'typescript', 'bin', 'tsc')),
  ],
];

async function checkAll(root: string, otherNode: string | undefined, signal: AbortSignal): Promise<number> {
  const counts = { passed: 0, failed: 0 };
  const attempt = async (name: string, check: () => Promise<unknown>): Promise<boolean> => {
    try {
      signal.throwIfAborted();
      await check();
      counts.passed++;
      console.log(`ok ${name}`);
      return true;
    } catch (error) {
      counts.failed++;
      console.log(`FAILED ${name}\n${String(error).replace(/^/gm, '  ')}`);
      return false;
    }
  };
  const clone = join(root, 'clone');
  await runProgram({ command: 'git', args: ['clone', '--quiet', CHECKOUT, clone] });
  await hideCompilers(join(root, 'no-compilers'));
  const tarball = await pack(clone, join(root, 'packed'));
  const sources: Record<string, () => Promise<string>> = {
    tarball: async () => tarball,
    git: async () => `git+${pathToFileURL(clone)}`,
  };
  if (otherNode) {
    sources[`tarball-on-node-${otherNode}`] = async () => {
      const prefix = await installFromConda(`node-${otherNode}`, `nodejs=${otherNode}`);
      process.env.PATH = [join(prefix, 'bin'), process.env.PATH].join(delimiter);
      assert.match((await node(root, '--version')).stdout, new RegExp(`^v${otherNode}\\b`));
      return tarball;
    };
  }
  for (const [kind, source] of Object.entries(sources)) {
    const application = join(root, `from-${kind}`);
    if (!(await attempt(`${kind}: installs`, async () => install(application, await source())))) continue;
    for (const [name, check] of CHECKS) await attempt(`${kind}: ${name}`, () => check(application));
  }
  console.log(`${counts.passed} passed, ${counts.failed} failed`);
  return counts.failed === 0 ? 0 : 1;
}

await runScript(async () => {
  const { values } = parseArgs({ options: { node: { type: 'string' } } });
  requireProgram('git', 'install Git');
  const root = await mkdtemp(join(tmpdir(), 'headrace-install-'));
  return checkAll(root, values.node, interruptSignal()).finally(() => rm(root, { recursive: true, force: true }));
});
