import { mapInTurns } from '../../../broker/in-turns.ts';
import type { JsonObject } from '../../json.ts';
import type { Queue } from '../queues/queue.ts';
import type { QueueContents } from '../queues/queue-contents.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { Call } from './call.ts';
import { fieldPaths } from './columns.ts';
import { sum, type Totals } from './rates.ts';

/** The fields that only an open queue can fill in. */
const NEEDS_CONTENTS = /^(?:messages|message_bytes|queue_totals$|state$)|_consumer_tag$/;

/** An open queue keeps several kilobytes, so none is opened for figures that `columns` would leave out. */
export function wantsCounts({ query }: Call): boolean {
  const columns = fieldPaths(query, 'columns');
  const named = [...columns, ...fieldPaths(query, 'sort')];
  return columns.length === 0 || named.some(([field = '']) => NEEDS_CONTENTS.test(field));
}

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

/** The messages in all of a virtual host's queues, with their rates. Empty if they are not wanted. */
export async function hostDepthJson(call: Call, host: VirtualHost): Promise<JsonObject> {
  if (!wantsCounts(call)) return {};
  const depths = await mapInTurns(host.queues(), async (queue) => depthOf(await contentsOf(call, queue)));
  return call.rates.sinceLastLook(host, sum(depths, depthOf(undefined)));
}
