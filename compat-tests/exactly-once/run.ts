// npm run test:exactly-once -- [--rounds 30] [--seed N] [--entry dist/src/cli/main.js]
import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { runCampaign } from './campaign.ts';

const MAX_FAULTS_SHOWN = 20;

await runScript(async () => {
  const text = { type: 'string' } as const;
  const { values } = parseArgs({ options: { rounds: text, seed: text, entry: text } });
  const rounds = Number(values.rounds ?? 30);
  const seed = Number(values.seed ?? randomInt(2 ** 31));
  if (!Number.isInteger(rounds) || rounds < 1 || !Number.isInteger(seed)) {
    console.error('--rounds takes a whole number from 1, and --seed a whole number');
    return 2;
  }
  console.log(`seed ${seed} (repeat with: npm run test:exactly-once -- --rounds ${rounds} --seed ${seed})`);
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-exactly-once-'));
  const signal = interruptSignal();
  const counts = { passed: 0, failed: 0 };
  for await (const { name, faults } of runCampaign({ dataDir, rounds, seed, entry: values.entry, signal })) {
    counts[faults.length === 0 ? 'passed' : 'failed']++;
    console.log(`${faults.length === 0 ? 'ok' : 'FAILED'} ${name}`);
    for (const fault of faults.slice(0, MAX_FAULTS_SHOWN)) console.log(fault.replace(/^/gm, '  '));
  }
  if (counts.failed === 0 || signal.aborted) await rm(dataDir, { recursive: true, force: true });
  else console.log(`The data directory is kept: ${dataDir}`);
  console.log(`${counts.passed} passed, ${counts.failed} failed`);
  return counts.failed === 0 ? 0 : 1;
});
