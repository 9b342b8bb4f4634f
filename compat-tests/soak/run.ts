// `npm run test:soak`: mixed load and client churn on one broker, which must end no larger than it was once warm.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { Site } from './site.ts';
import { LOADS, soak } from './soak.ts';

/** Any shorter, and the broker is still warming up when the baseline is taken. */
const MIN_MINUTES = 0.75;

interface Options {
  minutes: number;
  entry?: string;
  plaintext?: boolean;
  only?: string;
  snapshots?: string;
}

function parseMinutes(text: string): number {
  if (Number(text) >= MIN_MINUTES && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError(`Give a number from ${MIN_MINUTES} up.`);
}

const command = new Command('npm run test:soak --')
  .option('--minutes <number>', 'how long the load runs', parseMinutes, 30)
  .option('--entry <file>', "start this file as Headrace's CLI, such as dist/src/cli/main.js")
  .option('--plaintext', 'with no TLS and no required login')
  .option('--only <text>', 'run the loads whose names contain this, to find the one that leaks')
  .option('--snapshots <directory>', "write the broker's heap there, at the baseline and at the end")
  .parse();
const options = command.opts<Options>();
const loads = LOADS.filter(({ name }) => name.includes(options.only ?? ''));
if (loads.length === 0) command.error(`--only matches none of:\n${LOADS.map(({ name }) => name).join('\n')}`);

async function soakIn(scratchDir: string): Promise<string[]> {
  const interrupted = interruptSignal();
  const [entry, snapshotDir] = [options.entry, options.snapshots].map((path) => path && resolve(path));
  const site = await Site.start({ scratchDir, entry, snapshotDir, isSecure: !options.plaintext });
  const problems = await soak(site, loads, options.minutes * 60_000, interrupted).catch((error) => {
    console.error(error);
    return [error.message];
  });
  const { code, signal } = await site.broker.stop();
  if (code !== 0) problems.push(`the broker ended with ${signal ?? code}`);
  if (site.broker.output()) problems.push(`the broker logged errors:\n${site.broker.output()}`);
  return problems;
}

await runScript(async () => {
  const scratchDir = await mkdtemp(join(tmpdir(), 'headrace-soak-'));
  const problems = await soakIn(scratchDir).finally(() => rm(scratchDir, { recursive: true, force: true }));
  console.log(problems.map((problem) => `FAIL  ${problem}`).join('\n') || 'pass  flat, and no message was lost');
  return problems.length === 0 ? 0 : 1;
});
// After a failure, clients are still trying to reach the broker.
if (process.exitCode !== 0) process.exit();
