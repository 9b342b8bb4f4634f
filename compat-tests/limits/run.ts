// npm run test:memory -- [--budget MIB] [--produce MIB] [--only PREFIX] [--entry dist/src/cli/main.js]

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { peakResidentBytes, residentBytes } from '../../bench/meter.ts';
import { amqpBystander } from '../support/bystanders.ts';
import { spawnHeadrace } from '../support/headrace-process.ts';
import { runScript } from '../support/programs.ts';
import { CROWDS } from './crowds.ts';
import { MIB, type Scenario } from './scenario.ts';
import { stalls } from './stalls.ts';

const mib = (bytes: number): string => `${Math.round(bytes / MIB)} MiB`;

function mebibytes(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${flag} takes a whole number of MiB`);
  return Number(text) * MIB;
}

/** Resolves to whether the broker stayed within its bound, and still serves. */
async function measure(
  { name, allowanceBytes, play }: Scenario,
  budgetBytes: number,
  entry?: string,
): Promise<boolean> {
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-memory-'));
  const args = ['--memory-budget', String(budgetBytes), '--kafka-initial-rebalance-delay', '0'];
  const broker = await spawnHeadrace({ dataDir, entry, args });
  try {
    const idleBytes = residentBytes(broker.pid);
    const story = await play(broker);
    const bystander = await amqpBystander(broker.endpoints);
    const serves = (await bystander.roundTrip(name)) === name;
    await bystander.close();
    const [peakBytes, boundBytes] = [peakResidentBytes(broker.pid), idleBytes + budgetBytes + allowanceBytes];
    const passed = serves && peakBytes <= boundBytes;
    const figures = `idle ${mib(idleBytes)}, peak ${mib(peakBytes)}, bound ${mib(boundBytes)}`;
    console.log(`${passed ? 'ok  ' : 'FAIL'} ${name}: ${figures}; ${story}`);
    return passed;
  } catch (error) {
    console.log(`FAIL ${name}:`, error, broker.output().slice(-2000));
    return false;
  } finally {
    await broker.kill();
    await rm(dataDir, { recursive: true, force: true });
  }
}

await runScript(async () => {
  const { values } = parseArgs({
    options: {
      budget: { type: 'string', default: '256' },
      produce: { type: 'string', default: '1024' },
      only: { type: 'string', default: '' },
      entry: { type: 'string' },
    },
  });
  const budgetBytes = mebibytes('--budget', values.budget);
  const all = [...stalls(mebibytes('--produce', values.produce)), ...CROWDS];
  const chosen = all.filter(({ name }) => name.startsWith(values.only));
  if (chosen.length === 0)
    throw new Error(`--only takes the start of one of ${all.map(({ name }) => name).join(', ')}`);
  let failures = 0;
  for (const scenario of chosen) if (!(await measure(scenario, budgetBytes, values.entry))) failures++;
  return failures === 0 ? 0 : 1;
});
