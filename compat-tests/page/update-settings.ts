// `npm run docs:settings`: rewrites the tables of settings in docs/configuration.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { CONFIGURATION_PAGE, withSettings } from './settings.ts';

writeFileSync(CONFIGURATION_PAGE, withSettings(readFileSync(CONFIGURATION_PAGE, 'utf8')));
