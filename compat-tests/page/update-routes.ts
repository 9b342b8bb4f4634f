// `npm run docs:routes`: rewrites the tables of routes in docs/management.md and docs/admin-api.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { withTable } from './marked-section.ts';
import { ROUTE_PAGES } from './routes.ts';

for (const { file, table } of ROUTE_PAGES) writeFileSync(file, withTable(readFileSync(file, 'utf8'), 'routes', table));
