import type { Queue } from '../queues/queue.ts';
import type { QueueContents } from '../queues/queue-contents.ts';
import type { Call } from './call.ts';
import { mapInTurns } from './listing.ts';
import { sum, type Totals } from './rates.ts';

/** Opens the queue, if nothing has since the start. Undefined if it is gone or damaged, which must not fail a listing. */
export async function contentsOf(call: Call, queue: Queue): Promise<QueueContents | undefined> {
  try {
    return await queue.open();
  } catch (err) {
    if (!queue.isDeleted) call.request.logger.warn({ err, queue: queue.name }, 'could not open a queue to count it');
    return undefined;
  }
}

export function depthOf(contents: QueueContents | undefined): Totals {
  const { readyCount = 0, unacknowledgedCount = 0 } = contents ?? {};
  return {
    messages: readyCount + unacknowledgedCount,
    messages_ready: readyCount,
    messages_unacknowledged: unacknowledgedCount,
  };
}

export async function totalDepth(call: Call, queues: readonly Queue[]): Promise<Totals> {
  return sum(await mapInTurns(queues, async (queue) => depthOf(await contentsOf(call, queue))), depthOf(undefined));
}
