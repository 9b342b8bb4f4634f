// The program of the worker thread, which runs until it is terminated.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { codecOf } from '../batch.ts';
import { preparePeek } from '../compression/peek.ts';
import { runCheck } from './check.ts';
import { CheckRing } from './check-ring.ts';

/** A library's native buffers are freed only between turns. */
const CHECKS_PER_TURN = 16;

async function serve(ring: CheckRing): Promise<never> {
  for (let checks = 1; ; checks++) {
    let slot = ring.claim();
    for (; slot === undefined; slot = ring.claim()) ring.awaitOffers();
    const batch = ring.batchIn(slot);
    const loading = preparePeek(codecOf(batch));
    if (loading) await loading;
    ring.finish(slot, runCheck(batch, ring.requiresKeys(slot)));
    if (ring.takeWakeRequest()) parentPort?.postMessage(null);
    if (checks % CHECKS_PER_TURN === 0) await nextTurn();
  }
}

await serve(new CheckRing(workerData));
