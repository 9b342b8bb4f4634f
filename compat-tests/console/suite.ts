// Every check in one process with one Chromium, since starting those costs as much as a file's tests. Each also runs alone.
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { filesIn } from '../support/run-tests.ts';

// Their tests queue up behind this one, so tap cannot end between two files.
t.test('the stages are set', async () => {
  // Not *.test.ts, because `npm test` must pass on a machine that has no Chromium.
  for (const file of filesIn('console', '.check.ts')) await import(pathToFileURL(file).href);
});
