// `npm run peers [-- kafka|rabbitmq]`: runs the real peers until interrupted, and prints the variables that reach them.
import { once } from 'node:events';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { isPeerName, PEER_NAMES, startReferencePeers } from './reference.ts';

await runScript(async () => {
  const names = process.argv.slice(2);
  if (!names.every(isPeerName)) {
    console.error(`Usage: npm run peers [-- ${PEER_NAMES.join('|')}]`);
    return 2;
  }
  const interrupted = interruptSignal();
  const peers = await startReferencePeers(names.length > 0 ? names : PEER_NAMES);
  if (!interrupted.aborted) {
    for (const [name, value] of Object.entries(peers.environment)) console.log(`${name}=${value}`);
    console.error('Ready. Press Ctrl-C to stop.');
    await once(interrupted, 'abort');
  }
  await peers.stop();
  return 0;
});
