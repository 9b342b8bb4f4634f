import { readFileSync } from 'node:fs';
import t from 'tap';
import { withTable } from './marked-section.ts';
import { MANAGEMENT_PAGE, routesTable } from './routes.ts';

t.test('the management page lists exactly the routes that are served', async (t) => {
  const page = readFileSync(MANAGEMENT_PAGE, 'utf8');
  t.equal(page, withTable(page, 'routes', routesTable()), 'if not, run npm run docs:routes');
});
