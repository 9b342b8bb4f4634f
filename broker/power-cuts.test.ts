import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { Campaign } from './test-support/simulation/campaign.ts';
import { REMOVED_SYNCS } from './test-support/simulation/removed-syncs.ts';
import { simulate } from './test-support/simulation/simulation.ts';

const SLOW = { timeout: 170_000 };
const MAX_SEEDS_TO_NOTICE = 150;
t.setTimeout(600_000);

/** In a process of its own, where promises are not slowed by the test runner's hooks. Fails as the command does. */
async function runCommand(crashes: number): Promise<string> {
  const path = fileURLToPath(import.meta.resolve('./test-support/simulation/run.ts'));
  const args = ['--import', 'tsx', path, '--seed', '1', '--crashes', `${crashes}`];
  return (await promisify(execFile)(process.execPath, args, SLOW)).stdout;
}

t.test('ledgers, logs, state, cursors and queues keep their promises through every kind of fault', SLOW, async (t) => {
  const report = await runCommand(200);
  t.match(report, ', 0 failed');
  t.notMatch(report, /^ +0 /m, 'all was reached');
});

t.test('a seed replays its run in another process, call for call and byte for byte', SLOW, async (t) => {
  const campaign = new Campaign(1);
  while (campaign.crashes < 20) await campaign.runNext();
  t.match(await runCommand(20), `(fingerprint ${campaign.fingerprint.toString(16)})`);
  t.not((await simulate(1, { lives: 1 })).fingerprint, (await simulate(2, { lives: 1 })).fingerprint);
});

for (const [name, firstSeed, removal, aim] of REMOVED_SYNCS) {
  t.test(`the simulation notices if this sync is removed: ${name}`, SLOW, async (t) => {
    const breaks = (seed: number) => simulate(seed, { ...removal, ...aim }).then(() => false, Boolean);
    let seed = firstSeed;
    while (seed <= MAX_SEEDS_TO_NOTICE && !(await breaks(seed))) seed++;
    t.ok(seed <= MAX_SEEDS_TO_NOTICE, `seed ${seed} fails without it`);
    await t.resolves(simulate(seed, aim), 'and passes with it');
  });
}
