// `npm run docs:limits`: rewrites the tables in docs/limits.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { LIMITS_PAGE, withLimitTables } from './limits.ts';

writeFileSync(LIMITS_PAGE, withLimitTables(readFileSync(LIMITS_PAGE, 'utf8')));
