// `npm run test:tools`: runs kcat and Kafka's console clients against $KAFKA_BROKERS, or else a Headrace of its own.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installKafka } from './peers/kafka.ts';
import { spawnHeadrace } from './support/headrace-process.ts';
import { interruptSignal } from './support/interrupt.ts';
import { requireProgram, runScript } from './support/programs.ts';
import { filesIn, runTests } from './support/run-tests.ts';

await runScript(async () => {
  requireProgram('kcat', 'install it, for example with `apt install kcat` or `brew install kcat`');
  await installKafka();
  // Not *.test.ts, because `npm test` must pass on a machine that has neither kcat nor Java.
  const files = filesIn('tools', '.check.ts');
  const interrupted = interruptSignal();
  if (process.env.KAFKA_BROKERS) return runTests(files, {}, interrupted);

  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-tools-'));
  try {
    const headrace = await spawnHeadrace({ dataDir });
    const environment = { KAFKA_BROKERS: headrace.endpoints.kafka, COMPAT_TARGET: 'headrace' };
    const exitCode = await runTests(files, environment, interrupted).finally(() => headrace.stop());
    if (exitCode !== 0) console.log(`The end of Headrace's log:\n${headrace.output()}`);
    return exitCode;
  } finally {
    await rm(dataDir, { recursive: true, force: true });
  }
});
