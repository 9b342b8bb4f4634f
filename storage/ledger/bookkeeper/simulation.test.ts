import t from 'tap';
import { PLANTED_BUGS, simulationWith } from './test-support/planted-bugs.ts';
import { simulate } from './test-support/simulation.ts';

const SEEDS = 100;
const MAX_SEEDS_FOR_A_BUG = 3000;

t.test('no fault loses an acknowledged entry, and every recovery agrees', async (t) => {
  const reached = new Set<string>();
  for (let seed = 1; seed <= SEEDS; seed++) {
    for (const event of await simulate(seed)) reached.add(event);
  }
  const wanted = [
    'create FENCED',
    'append FENCED',
    'append WRITE_FAILED',
    'close ok',
    'read ok',
    'recover UNAVAILABLE',
    'kept an unacknowledged entry',
    'ensemble changed',
    'copies moved',
  ];
  t.same(
    wanted.filter((event) => !reached.has(event)),
    [],
    'the seeds reach every kind of outcome',
  );
});

t.test('a seed replays its run', async (t) => {
  const first = await simulate(7);
  t.notSame(await simulate(8), first);
  t.same(await simulate(7), first);
});

for (const bug of PLANTED_BUGS) {
  t.test(`the simulation notices if ${bug.name}`, async (t) => {
    const simulateWithBug = await simulationWith(bug);
    let seed = bug.firstSeed;
    const search = async (): Promise<void> => {
      for (; seed < bug.firstSeed + MAX_SEEDS_FOR_A_BUG; seed++) await simulateWithBug(seed);
    };
    await t.rejects(search(), { message: bug.symptom });
    await t.resolves(simulate(seed), `seed ${seed} passes without the bug`);
  });
}
