import { readFileSync } from 'node:fs';
import t from 'tap';
import { withTable } from './marked-section.ts';
import { PAGE, requestsTable } from './tables.ts';

t.test('the compatibility page lists exactly the requests that are served', async (t) => {
  const page = readFileSync(PAGE, 'utf8');
  t.equal(page, withTable(page, 'requests', await requestsTable()), 'if not, run npm run docs:compatibility');
});
