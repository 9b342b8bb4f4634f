import type { TopicRecord, TopicSubscriptions } from '../../../broker/topics/topic-subscriptions.ts';
import { batchId, recordId } from '../messages/message-ids.ts';
import type { MessageIdData } from '../wire/structures.ts';
import type { Consumer } from './consumer.ts';
import { takesWhole } from './id-forms.ts';
import type { Subscription } from './subscription.ts';
import { WireBatch } from './wire-batch.ts';

const NO_MESSAGE = { ledgerId: 0, entryId: -1 };

export interface LastMessage {
  readonly lastMessageId: MessageIdData;
  readonly markDeletePosition: MessageIdData;
}

/** Looks back twice as far each time, since the log may end in any number of markers and aborted records. */
async function lastRecord(
  subscriptions: TopicSubscriptions,
  { place, log }: Subscription,
): Promise<TopicRecord | undefined> {
  for (let end = log.stableOffset, span = 1; end > log.startOffset; end -= span, span *= 2) {
    const reader = await subscriptions.openReader(place.topic, place.partition, end - span);
    let last: TopicRecord | undefined;
    try {
      for (let head = reader.head(); head; head = reader.head()) {
        if (head instanceof Promise) {
          await head;
          continue;
        }
        last = head.batch.records.at(-1);
        if (head.batch.endOffset >= end) break;
        reader.acknowledgeRange(0, head.batch.endOffset);
      }
    } finally {
      reader.close();
    }
    if (last) return last;
  }
  return undefined;
}

/** Clients compare this id with those they have read, so it takes the form in which this consumer gets the record. */
function idFor(consumer: Consumer, { origin, start, backlog }: Subscription, record: TopicRecord): MessageIdData {
  const { batch } = WireBatch.messageOf(record, origin);
  const { baseOffset, endOffset } = batch;
  const { floor } = backlog;
  const isMaskedStart = floor === start.position && start.named?.offset === baseOffset;
  const isSplit = floor > baseOffset && floor < endOffset && !isMaskedStart;
  const wasSentWhole = consumer.lastBatchOffset === baseOffset && consumer.lastRecordOffset < baseOffset;
  if (!wasSentWhole && (isSplit || !takesWhole(consumer, batch, start))) return recordId(record.offset);
  const size = endOffset - baseOffset;
  return { ...batchId(baseOffset), batchIndex: size - 1, batchSize: size };
}

export async function lastMessageFor(
  subscriptions: TopicSubscriptions,
  subscription: Subscription,
  consumer: Consumer,
): Promise<LastMessage> {
  const { partition, backlog } = subscription;
  const record = await lastRecord(subscriptions, subscription);
  if (!record) return { lastMessageId: { ...NO_MESSAGE, partition }, markDeletePosition: NO_MESSAGE };
  const id = idFor(consumer, subscription, record);
  // To a client, a position below the last entry means that there is more to read.
  const entryId = backlog.floor > record.offset ? id.entryId : Math.min(2 * backlog.floor, id.entryId) - 1;
  return { lastMessageId: { ...id, partition }, markDeletePosition: { ledgerId: 0, entryId } };
}
