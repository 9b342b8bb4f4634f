// npm run test:console -- [--entry dist/src/cli/main.js]
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { COMPAT_TESTS, runTests } from '../support/run-tests.ts';
import { findChromium } from './browser.ts';
import { ENTRY_VARIABLE } from './stage.ts';

const SUITE_TIMEOUT_SECONDS = 600;

await runScript(async () => {
  const { entry } = parseArgs({ options: { entry: { type: 'string' } } }).values;
  findChromium();
  const environment = { [ENTRY_VARIABLE]: entry && resolve(entry), TAP_TIMEOUT: String(SUITE_TIMEOUT_SECONDS) };
  return runTests([join(COMPAT_TESTS, 'console/suite.ts')], environment, interruptSignal());
});
