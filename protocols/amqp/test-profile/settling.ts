import type { Queue } from '../queues/queue.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';

/** A round drops up to 2,048 messages of each queue. A client that keeps a full queue overflowing would never let it end. */
const MAX_ROUNDS = 1000;

async function catchUp(queue: Queue): Promise<void> {
  try {
    await queue.openCaughtUp();
  } catch (error) {
    if (!queue.isDeleted) throw error;
  }
}

const droppedFrom = (queues: readonly Queue[]): number =>
  queues.reduce((sum, { contents }) => sum + (contents?.line?.deadLetters.droppedCount ?? 0), 0);

/** Resolves once all that is due by the message clock has happened, and each queue has a timer for its new head. */
export async function settle(host: VirtualHost): Promise<void> {
  for (let round = 0; round < MAX_ROUNDS; round++) {
    await host.settled();
    const queues = host.queues();
    const droppedBefore = droppedFrom(queues);
    // In the order in which a message can pass through them.
    await Promise.all(queues.map(({ contents }) => contents?.line?.deadLetters.caughtUp()));
    await Promise.all(host.exchanges().map(({ delay }) => delay?.index.settled()));
    await Promise.all(queues.map(catchUp));
    if (droppedFrom(queues) === droppedBefore) return;
  }
}
