import t from 'tap';
import { FAULT_TARGETS, simulateCrashes } from '../test-support/crash-simulation.ts';
import type { DiskCall } from '../test-support/simulated-disk.ts';

const SEEDS = 40;

t.test('no crash loses what was acknowledged, or brings back what was deleted', async (t) => {
  const struck = new Set<string>();
  for (let seed = 1; seed <= SEEDS || (struck.size < FAULT_TARGETS.length && seed <= 5 * SEEDS); seed++) {
    const targets = await simulateCrashes(seed).catch((cause) => {
      throw new Error(`Seed ${seed}: ${cause}`, { cause });
    });
    for (const target of targets) struck.add(target);
  }
  const missed = FAULT_TARGETS.filter((step) => !struck.has(step));
  t.same(missed, [], 'the crashes struck every kind of step');
});

t.test('a seed replays its run', async (t) => {
  t.same(await simulateCrashes(7), await simulateCrashes(7));
});

const syncs: Record<string, (call: DiskCall) => boolean> = {
  'journal files': ({ path }) => path.endsWith('.journal'),
  'ledger files': ({ path }) => path.endsWith('.ledgers'),
  'the checkpoint': ({ path }) => path.endsWith('checkpoint.new'),
  'the journal directory': ({ path }) => path === '/journal',
  'the ledger directory': ({ path }) => path === '/ledgers',
};

for (const [name, skipSync] of Object.entries(syncs)) {
  t.test(`the simulation notices if the sync of ${name} is removed`, async (t) => {
    const runAll = async () => {
      for (let seed = 1; seed <= SEEDS; seed++) await simulateCrashes(seed, skipSync);
    };
    await t.rejects(runAll(), { code: /^(CORRUPT|ERR_ASSERTION)$/ });
  });
}
