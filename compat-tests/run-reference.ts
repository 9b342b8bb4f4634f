// `npm run test:reference [-- kafka|rabbitmq]`: runs the compat tests against the real brokers.
// A test that fails here is a wrong test.
import { isPeerName, PEER_NAMES, startReferencePeers } from './peers/reference.ts';
import { interruptSignal } from './support/interrupt.ts';
import { runScript } from './support/programs.ts';
import { filesIn, runTests } from './support/run-tests.ts';

const TEST_FOLDERS = { kafka: 'kafka', rabbitmq: 'amqp' };

await runScript(async () => {
  const named = process.argv.slice(2);
  if (!named.every(isPeerName)) {
    console.error(`Usage: npm run test:reference [-- ${PEER_NAMES.join('|')}]`);
    return 2;
  }
  const names = named.length > 0 ? named : PEER_NAMES;
  const files = names.flatMap((name) => filesIn(TEST_FOLDERS[name], '.test.ts'));
  const interrupted = interruptSignal();
  const peers = await startReferencePeers(names);
  try {
    return await runTests(files, peers.environment, interrupted);
  } finally {
    await peers.stop();
  }
});
