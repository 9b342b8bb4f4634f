import type { Channel } from '../channel/channel.ts';
import { isReplyName, ReplyConsumer, replyQueueExists } from '../channel/reply-consumer.ts';
import { describe, notFound } from '../topology/names.ts';
import { preconditionFailed } from '../wire/errors.ts';
import type { Fields, Method } from '../wire/methods.ts';
import { DIRECT_REPLY_TO } from '../wire/properties.ts';

function consume(channel: Channel, { consumerTag, noAck, noWait }: Fields<'basic.consume'>): void {
  const tag = channel.newConsumerTag(consumerTag);
  if (channel.replyConsumer) throw preconditionFailed('reply consumer already set');
  if (!noAck) throw preconditionFailed('reply consumer cannot acknowledge');
  new ReplyConsumer(channel, tag).start();
  if (!noWait) channel.send('basic.consume-ok', { consumerTag: tag });
}

function declare(channel: Channel, { queue, noWait }: Fields<'queue.declare'>): void {
  const { virtualHost } = channel.session;
  if (!replyQueueExists(virtualHost, queue)) throw notFound(describe('queue', queue, virtualHost.name));
  if (!noWait) channel.send('queue.declare-ok', { queue, messageCount: 0, consumerCount: 1 });
}

/** Answers a method that names the pseudo-queue of direct reply-to, which needs no permission. Returns whether it did. */
export function answerDirectReply(channel: Channel, method: Method): boolean {
  if (method.name === 'basic.consume' && method.fields.queue === DIRECT_REPLY_TO) consume(channel, method.fields);
  else if (method.name === 'queue.declare' && isReplyName(method.fields.queue)) declare(channel, method.fields);
  else return false;
  return true;
}
