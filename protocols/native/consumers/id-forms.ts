import type { Consumer } from './consumer.ts';
import type { Start } from './positions.ts';
import type { WireBatch, WireMessage } from './wire-batch.ts';

/** Whether a delivery of a whole batch can begin with this message. After a seek into it, those before are masked. */
export function opensBatch({ batch, offset }: WireMessage, start: Start): boolean {
  if (!batch.isIntact) return false;
  return offset === batch.baseOffset || (offset === start.position && start.named?.offset === batch.baseOffset);
}

/** Whether the consumer gets this batch under the batch's id, if all of it is ready and is for that consumer. */
export function takesWhole(consumer: Consumer, batch: WireBatch, { named, batchIndex }: Start): boolean {
  if (named && named.offset >= batch.baseOffset && named.offset < batch.endOffset) {
    if (!named.isBatch || named.offset > batch.baseOffset) return false;
    if (batchIndex !== undefined) return batch.whole.length > 0;
  }
  if (!consumer.takesBatches) return false;
  // A batch's id sorts below those of its records, and clients drop what sorts below their last cumulative ack. So a
  // batch keeps the form in which it went: one that is split here could come whole after a reconnection, and be dropped.
  const { readsInOrder, lastRecordOffset } = consumer;
  if (readsInOrder && lastRecordOffset >= batch.baseOffset && lastRecordOffset < batch.endOffset) return false;
  return batch.whole.length > 0;
}
