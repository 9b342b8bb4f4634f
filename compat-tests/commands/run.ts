// `npm run test:commands [-- --entry FILE]`: runs the operator's commands as processes. The built entry is ten times quicker.
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { filesIn, runTests } from '../support/run-tests.ts';

await runScript(() => {
  const { entry } = parseArgs({ options: { entry: { type: 'string' } } }).values;
  return runTests(filesIn('commands', '.check.ts'), { COMMAND_ENTRY: entry && resolve(entry) }, interruptSignal(), 2);
});
