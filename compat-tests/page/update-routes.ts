// `npm run docs:routes`: rewrites the table of routes in docs/management.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { withTable } from './marked-section.ts';
import { MANAGEMENT_PAGE, routesTable } from './routes.ts';

writeFileSync(MANAGEMENT_PAGE, withTable(readFileSync(MANAGEMENT_PAGE, 'utf8'), 'routes', routesTable()));
