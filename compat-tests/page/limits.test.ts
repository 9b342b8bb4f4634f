import { readFileSync } from 'node:fs';
import t from 'tap';
import { LIMITS_PAGE, withLimitTables } from './limits.ts';

t.test("the page of limits has the code's numbers", async (t) => {
  const page = readFileSync(LIMITS_PAGE, 'utf8');
  t.equal(page, withLimitTables(page), 'if not, run npm run docs:limits');
});
