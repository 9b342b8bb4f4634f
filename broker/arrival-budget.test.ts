import t from 'tap';
import { ArrivalBudget, UNCOUNTED_ARRIVAL_BYTES } from './arrival-budget.ts';

const MIB = 2 ** 20;

function setUp(names) {
  const budget = new ArrivalBudget(10 * MIB);
  const evicted = [];
  return { evicted, arrivals: names.map((name) => budget.track(() => evicted.push(name))) };
}

t.test('whoever has gone longest without finishing anything is evicted, and no more than it takes', async (t) => {
  const { evicted, arrivals } = setUp(['busy', 'stalled', 'slow', 'new']);
  const [busy, stalled, slow, latest] = arrivals;
  busy.hold(3 * MIB);
  stalled.hold(2 * MIB);
  slow.hold(2 * MIB);
  busy.hold(MIB);
  slow.hold(3 * MIB);
  latest.hold(4 * MIB);
  await Promise.resolve();
  t.strictSame(evicted, []);
  latest.hold(7 * MIB);
  t.strictSame(evicted, []);
  await Promise.resolve();
  t.strictSame(evicted, ['stalled', 'slow']);
});

t.test('small holdings, and those that were given back, do not count', async (t) => {
  const { evicted, arrivals } = setUp(Array(1000).fill('any'));
  for (const arrival of arrivals) {
    arrival.hold(10 * MIB);
    arrival.hold(UNCOUNTED_ARRIVAL_BYTES);
  }
  await Promise.resolve();
  t.strictSame(evicted, []);
});
