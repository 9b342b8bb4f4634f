// npm run test:console -- [--entry dist/src/cli/main.js]
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { filesIn, runTests } from '../support/run-tests.ts';
import { findChromium } from './browser.ts';
import { ENTRY_VARIABLE } from './stage.ts';

await runScript(async () => {
  const { entry } = parseArgs({ options: { entry: { type: 'string' } } }).values;
  findChromium();
  // Not *.test.ts, because `npm test` must pass on a machine that has no Chromium.
  return runTests(filesIn('console', '.check.ts'), { [ENTRY_VARIABLE]: entry && resolve(entry) }, interruptSignal());
});
