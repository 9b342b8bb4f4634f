import type { Log } from '../../../storage/log/log.ts';
import type { BrokerView } from '../../handler.ts';
import type { TopicPartition } from '../topics/topic-resolver.ts';
import { type Command, InitialPosition } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import { type Start, startOf } from './positions.ts';

async function startAtTime(log: Log, timeMs: number): Promise<Start> {
  return { position: (await log.findByTime(timeMs))?.offset ?? 'latest' };
}

/** Where a subscription starts if it is new. As in Pulsar, only a non-durable one can name a message or a time. */
export async function initialStart(
  broker: BrokerView,
  { topic, partition }: TopicPartition,
  { durable, startMessageId, startMessageRollbackSeconds: seconds = 0, initialPosition }: Command<'subscribe'>,
): Promise<Start> {
  if (durable === false && seconds > 0) {
    return startAtTime(await broker.topics.log(topic, partition), broker.messageClock.nowMs() - seconds * 1000);
  }
  if (durable === false && startMessageId) return startOf(startMessageId);
  return { position: initialPosition === InitialPosition.earliest ? 'earliest' : 'latest' };
}

export async function seekStart(log: Log, { messageId, publishTime }: Command<'seek'>): Promise<Start> {
  if (messageId) return startOf(messageId);
  if (publishTime === undefined) throw new Refusal('NotAllowedError', 'a seek names a message or a time');
  return startAtTime(log, publishTime);
}
