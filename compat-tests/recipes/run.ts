// Runs the recipes of docs/testing.md and the shipping example against the packed build, outside the checkout.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { installNodePackages } from '../clients/toolchains.ts';
import { interruptSignal } from '../support/interrupt.ts';
import { requireProgram, runProgram, runScript } from '../support/programs.ts';

const RECIPES = fileURLToPath(new URL('.', import.meta.url));
const CHECKOUT = resolve(RECIPES, '../..');

const EXEC = ['node_modules/headrace/dist/src/cli/main.js', 'exec', '--'];
const JEST = [
  '../node_modules/jest/bin/jest.js',
  '--runInBand',
  '--no-cache',
  '--testTimeout=30000',
  '--runTestsByPath',
];
const TSC = [join(CHECKOUT, 'node_modules/typescript/bin/tsc'), '--noEmit', '--strict', '--types', 'node'];

/** Node's arguments, and what shows in the output that tests were found and run. */
const CHECKS: Record<string, [args: string[], proof: RegExp]> = {
  'node:test': [['--test-reporter=tap', 'node-test.js'], /^# pass 1$/m],
  tap: [['tap.js'], /total: 2, pass: 2/],
  vitest: [
    ['../node_modules/vitest/vitest.mjs', 'run', '--no-color', '--no-cache', 'vitest.spec.js'],
    /Tests +1 passed/,
  ],
  jest: [[...JEST, 'jest.spec.cjs'], /Tests: +1 passed/],
  'in-jest': [[...JEST, 'loaders/in-jest.spec.cjs'], /Tests: +3 passed/],
  require: [[...EXEC, process.execPath, 'loaders/required.cjs'], /^done$/m],
  types: [
    [...TSC, '--module', 'node16', '--lib', 'es2023,esnext.disposable', 'loaders/types.mts', 'loaders/types.cts'],
    /^$/,
  ],
  curl: [[...EXEC, 'sh', 'control.sh'], /"key":"ada".*"id":1.*"offsetMs":1800000/s],
  shipping: [['--test-reporter=tap', 'shipping/shipping.test.js'], /^# pass 4$/m],
};

/** From a copy with no scripts, since `npm pack` would otherwise build again, under whatever else is using dist/. */
async function pack(root: string): Promise<string> {
  const copy = join(root, 'unpacked');
  const manifest = JSON.parse(await readFile(join(CHECKOUT, 'package.json'), 'utf8'));
  await cp(join(CHECKOUT, 'dist'), join(copy, 'dist'), { recursive: true });
  await writeFile(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: undefined }));
  const { stdout } = await runProgram({ command: 'npm', args: ['pack', '--silent'] }, { cwd: copy });
  return join(copy, stdout.trim());
}

/** The package sees only the dependencies that it declares. They are the checkout's, so nothing is downloaded. */
async function unpack(tarball: string, folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  await runProgram({ command: 'tar', args: ['-xzf', tarball, '-C', folder, '--strip-components=1'] });
  const { dependencies } = JSON.parse(await readFile(join(folder, 'package.json'), 'utf8'));
  for (const name of Object.keys(dependencies)) {
    const link = join(folder, 'node_modules', name);
    await mkdir(dirname(link), { recursive: true });
    await symlink(join(CHECKOUT, 'node_modules', name), link);
  }
}

async function makeApplication(root: string): Promise<string> {
  const application = join(root, 'application');
  await cp(RECIPES, application, { recursive: true });
  await cp(join(CHECKOUT, 'examples/shipping'), join(application, 'shipping'), { recursive: true });
  await copyFile(join(application, 'loaders/types.mts'), join(application, 'loaders/types.cts'));
  await symlink(join(await installNodePackages(RECIPES), 'node_modules'), join(root, 'node_modules'));
  await unpack(await pack(root), join(application, 'node_modules/headrace'));
  return application;
}

/** Resolves to how long each run took, shortest first. */
async function repeat(name: string, count: number, cwd: string, signal: AbortSignal): Promise<number[]> {
  const [args, proof] = CHECKS[name];
  const timesMs: number[] = [];
  while (timesMs.length < count) {
    signal.throwIfAborted();
    const startMs = performance.now();
    const { stdout, stderr } = await runProgram({ command: process.execPath, args }, { cwd });
    timesMs.push(Math.round(performance.now() - startMs));
    assert.match(stdout + stderr, proof);
  }
  return timesMs.sort((a, b) => a - b);
}

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      repeat: { type: 'string', default: '1' },
      only: { type: 'string', multiple: true, default: Object.keys(CHECKS) },
    },
  });
  if (!/^[1-9]\d*$/.test(values.repeat) || !values.only.every((name) => Object.hasOwn(CHECKS, name))) {
    console.error(`Usage: [--repeat COUNT] [--only ${Object.keys(CHECKS).join('|')}]...`);
    return 2;
  }
  if (!existsSync(join(CHECKOUT, 'dist/src/testing/index.cjs'))) {
    console.error('There is no build to test: run `npm run build` first');
    return 2;
  }
  if (values.only.includes('curl')) requireProgram('curl', 'install curl');
  const signal = interruptSignal();
  const root = await mkdtemp(join(tmpdir(), 'headrace-recipes-'));
  try {
    const application = await makeApplication(root);
    let failed = 0;
    for (const name of values.only) {
      try {
        const timesMs = await repeat(name, Number(values.repeat), application, signal);
        console.log(
          `ok ${name}: ${timesMs.length} in a row, median ${timesMs[timesMs.length >> 1]} ms, slowest ${timesMs.at(-1)} ms`,
        );
      } catch (error) {
        failed++;
        console.log(`FAILED ${name}\n${String(error).replace(/^/gm, '  ')}`);
      }
    }
    return failed === 0 ? 0 : 1;
  } finally {
    await rm(root, { recursive: true, force: true });
  }
});
