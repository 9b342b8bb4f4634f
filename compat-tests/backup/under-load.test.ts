import t from 'tap';
import { backUpUnderLoad } from './campaign.ts';

t.setTimeout(180_000);

for (const durability of ['fsync', 'os'] as const) {
  t.test(
    `a backup under load has all that was acknowledged before it, with ${durability}`,
    { timeout: 90_000 },
    async (t) => {
      t.ok((await backUpUnderLoad(t.testdir(), durability, 1)) >= 15);
    },
  );
}
