// `npm run docs:routes`: rewrites the table of routes in docs/management.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { MANAGEMENT_PAGE, routesTable } from './routes.ts';
import { withTable } from './tables.ts';

writeFileSync(MANAGEMENT_PAGE, withTable(readFileSync(MANAGEMENT_PAGE, 'utf8'), 'routes', routesTable()));
