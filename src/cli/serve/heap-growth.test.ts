import t from 'tap';
import { growthPercent } from './heap-growth.ts';

t.test('a large heap may gather about the same garbage whatever its size, and a small one is left to V8', async (t) => {
  const percents = [10, 31, 32, 48, 60, 96, 190, 2000].map((liveBytes) => growthPercent(liveBytes, 48));
  t.same(percents, [0, 0, 150, 100, 75, 50, 25, 25]);
});
