import { AckType, type Command } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import type { MessageIdData } from '../wire/structures.ts';
import type { Consumer } from './consumer.ts';
import { isUnacknowledged, targetOf } from './positions.ts';
import type { Subscription } from './subscription.ts';

/** One message id of an ACK. */
export interface Acknowledgement {
  readonly offset: number;
  /** Undefined for a batch that is not in flight, whose size only the log knows. */
  readonly endOffset: number | undefined;
  readonly ackSet: readonly bigint[];
  readonly isCumulative: boolean;
}

/** Throws a `Refusal` if any of it is not valid, so that a bad ACK acknowledges nothing. */
export function readAck(ack: Command<'ack'>, consumer: Consumer, subscription: Subscription): Acknowledgement[] {
  const { ackType, messageIds = [] } = ack;
  const isCumulative = ackType === AckType.cumulative;
  const refusal = (reason: string): Refusal => new Refusal('NotAllowedError', reason);
  if (ack.txnIdMostBits !== undefined || ack.txnIdLeastBits !== undefined) {
    throw refusal('acknowledgements in a transaction are not supported');
  }
  if (!isCumulative && ackType !== AckType.individual) throw refusal(`ack type ${ackType} is not supported`);
  if (isCumulative && !consumer.readsInOrder)
    throw refusal('a cumulative ack needs an Exclusive or Failover subscription');
  if (isCumulative && messageIds.length !== 1) throw refusal('a cumulative ack names one message');
  return messageIds.flatMap((id: MessageIdData) => {
    // Clients name the entry before a batch, which for the first batch is -1.
    if (id.entryId === -1) return [];
    const target = targetOf(id);
    if (!target || target.offset >= subscription.log.stableOffset) {
      throw refusal(`the topic has no message ${id.ledgerId}:${id.entryId}`);
    }
    const { offset, isBatch } = target;
    const endOffset = isBatch ? subscription.endOfBatchInFlight(offset) : offset + 1;
    return { offset, endOffset, ackSet: id.ackSet ?? [], isCumulative };
  });
}

export function apply(
  subscription: Subscription,
  { offset, ackSet, isCumulative }: Acknowledgement,
  end: number,
): void {
  if (isCumulative) subscription.acknowledge(0, offset);
  let start = offset;
  // Past the last word, every message is acknowledged.
  const maskedEnd = Math.min(end, offset + ackSet.length * 64);
  for (let next = offset; next < maskedEnd; next++) {
    if (!isUnacknowledged(ackSet, next - offset)) continue;
    subscription.acknowledge(start, next);
    start = next + 1;
  }
  subscription.acknowledge(start, end);
}

/** Where the batch at `offset` ends. An id that names no batch's start covers nothing. */
export async function lookUpEnd({ backlog }: Subscription, offset: number): Promise<number> {
  const batch = (await backlog.read(offset))?.batch;
  return batch?.baseOffset === offset ? batch.endOffset : offset;
}
