import { setImmediate } from 'node:timers/promises';
import t from 'tap';
import { MemoryBudget } from './memory-budget.ts';

t.test('producers pause at an eighth of the budget, and resume at half of that', async (t) => {
  const budget = new MemoryBudget(800);
  const woken = [];
  budget.reserve(99);
  t.notOk(budget.isFull);
  budget.reserve(1);
  t.ok(budget.isFull);
  budget.whenRoom(() => woken.push('waiting'));
  const withdraw = budget.whenRoom(() => woken.push('withdrawn'));
  budget.release(49);
  await setImmediate();
  t.same(woken, []);
  budget.release(1);
  withdraw();
  await setImmediate();
  t.same(woken, ['waiting']);
});
