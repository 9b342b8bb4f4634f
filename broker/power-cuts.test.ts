import t from 'tap';
import { simulatePowerCuts } from './test-support/power-cut-simulation.ts';

const SEEDS = 8;

async function runSeeds(skipSync = undefined) {
  for (let seed = 1; seed <= SEEDS; seed++) {
    await simulatePowerCuts(seed, skipSync).catch((cause) => {
      throw Object.assign(new Error(`Seed ${seed}: ${cause}`, { cause }), { code: cause.code });
    });
  }
}

t.test('logs, state and queues on the local store keep their promises through kills and power cuts', async (t) => {
  await t.resolves(runSeeds());
});

t.test('the simulation notices if the journal is not synced', async (t) => {
  await t.rejects(
    runSeeds(({ path }) => path.endsWith('.journal')),
    { code: /^(CORRUPT|ERR_ASSERTION|NO_SUCH_LEDGER)$/ },
  );
});
