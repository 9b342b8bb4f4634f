import type { ClientConnection } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_FAILED_BATCHES_PER_CONNECTION } from '../limits.ts';
import { Refusal } from '../refusal.ts';
import { isPassing, type Sent, sequenceKeyOf, sequenceOf } from './sent-batch.ts';

/** An idempotent producer has at most five requests in flight. */
const MAX_BATCHES_BEHIND = 4;
/** Every client takes this to mean that nothing was stored, and sends the batch again unchanged. */
const BEHIND_A_FAILURE = new Refusal(ErrorCode.NotEnoughReplicas, 'an earlier batch failed, and must be sent first');

/** For each run of sequences that has had a failure, oldest first: how many batches may still be in flight behind it. */
const gapsByConnection = new WeakMap<ClientConnection, Map<string, number>>();

/**
 * The refusal to send for a batch. One that is out of order only because the broker failed the one before it is not
 * called so: librdkafka would then number its batches for every partition afresh, and any whose outcome it had not
 * learnt would be stored twice.
 */
export function mindingGaps(connection: ClientConnection, sent: Sent, refusal: Refusal): Refusal {
  if (sequenceOf(sent.batch) === undefined) return refusal;
  const key = sequenceKeyOf(sent);
  const gaps = gapsByConnection.get(connection) ?? new Map<string, number>();
  if (isPassing(refusal.errorCode)) {
    gapsByConnection.set(connection, gaps.set(key, MAX_BATCHES_BEHIND));
    if (gaps.size > MAX_FAILED_BATCHES_PER_CONNECTION) gaps.delete(gaps.keys().next().value as string);
    return refusal;
  }
  const behindCount = gaps.get(key);
  if (refusal.errorCode !== ErrorCode.OutOfOrderSequenceNumber || behindCount === undefined) return refusal;
  // A producer that has given the failed batch up must hear the truth in the end.
  if (behindCount > 1) gaps.set(key, behindCount - 1);
  else gaps.delete(key);
  return BEHIND_A_FAILURE;
}
