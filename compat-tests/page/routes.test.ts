import { readFileSync } from 'node:fs';
import t from 'tap';
import { withTable } from './marked-section.ts';
import { ROUTE_PAGES } from './routes.ts';

t.test("each API's page lists exactly the routes that are served", async (t) => {
  for (const { file, table } of ROUTE_PAGES) {
    const page = readFileSync(file, 'utf8');
    t.equal(page, withTable(page, 'routes', table), 'if not, run npm run docs:routes');
  }
});
