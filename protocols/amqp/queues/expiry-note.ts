import { encodeNumbers, NumberReader } from '../../../storage/number-list.ts';
import type { StateLog } from '../../../storage/state/state-log.ts';
import { type QueueContext, warn } from './queue-context.ts';

/*
 * A durable queue that may hold expiring messages has a note in a state log, which says when to open it after a restart
 * if no client has. So a start opens no other queue. While the queue is open the note says "at once".
 */

export const NOTE_VERSION = 1;
export const AT_ONCE = 0;
/** Its head does not expire, so nothing does until a client takes that. */
export const NOT_BY_ITSELF = Number.MAX_SAFE_INTEGER;

function notesOf({ home: { broker }, identity }: QueueContext): Promise<StateLog> {
  return broker.stateLog('amqp-expiry', broker.ownership.bundleOf(identity.ownershipKey));
}

export async function readExpiryNote(queue: QueueContext): Promise<number | undefined> {
  const stored = queue.identity.durable ? (await notesOf(queue)).get(queue.identity.id) : undefined;
  if (!stored) return undefined;
  const reader = new NumberReader(stored, `the expiry note of ${queue.description}`);
  reader.expectVersion(NOTE_VERSION);
  return reader.next();
}

/** Undefined removes the note. Resolves to whether it was stored: a lost note only delays expiry until the next use. */
export async function writeExpiryNote(queue: QueueContext, openAtMs: number | undefined): Promise<boolean> {
  if (!queue.identity.durable) return true;
  try {
    const encoded = openAtMs === undefined ? undefined : encodeNumbers([NOTE_VERSION, openAtMs]);
    // An exact copy, because the state log keeps it, and a view would keep a whole pooled slab.
    const value = encoded ? Buffer.alloc(encoded.length, encoded) : null;
    await (await notesOf(queue)).write([{ key: queue.identity.id, value }]);
    return true;
  } catch (err) {
    warn(queue, 'could not store when messages expire', { err });
    return false;
  }
}
