import { readFileSync } from 'node:fs';
import t from 'tap';
import { HEADINGS, SERVE_SETTINGS } from '../../src/cli/serve/settings.ts';
import { CONFIGURATION_PAGE, withSettings } from './settings.ts';

t.test('the configuration page lists every setting as the schema has it', async (t) => {
  t.strictSame(Object.values(HEADINGS).flat().sort(), Object.keys(SERVE_SETTINGS).sort());
  const page = readFileSync(CONFIGURATION_PAGE, 'utf8');
  t.equal(page, withSettings(page), 'if not, run npm run docs:settings');
});
