import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Channel } from '../channel/channel.ts';
import { ChannelConsumer } from '../channel/consumer.ts';
import type { Queue } from '../queues/queue.ts';
import { CONSUMER_ARGUMENTS, checkArguments, ineffectiveArguments } from '../topology/arguments.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';
import { checkAll, needsToTake } from './permissions.ts';

function checkGlobalPrefetch({ sharedPrefetch, consumerPrefetch }: Channel, queue: Queue): void {
  if (!sharedPrefetch.isSet || queue.type === 'classic') return;
  // The stream itself refuses this consumer, for the reason that RabbitMQ gives first.
  if (queue.type === 'stream' && consumerPrefetch === 0) return;
  throw new AmqpError('NOT_IMPLEMENTED', `${queue.description} does not support global qos`);
}

export const consumeHandlers: Handlers = {
  async 'basic.consume'(channel, fields): Promise<void> {
    const tag = channel.newConsumerTag(fields.consumerTag);
    const queue = channel.queue(fields.queue);
    checkArguments(CONSUMER_ARGUMENTS, fields.arguments, queue.description);
    checkGlobalPrefetch(channel, queue);
    const contents = await queue.open();
    // A stream's consumer starts from its present end.
    if (contents.refresh) await contents.refresh();
    queue.checkExists();
    // Again, because no review has seen a consumer that had yet to start.
    checkAll(channel.session, needsToTake(channel.session, queue.name));
    queue.checkAdmitsConsumer(fields.exclusive);
    for (const name of ineffectiveArguments(CONSUMER_ARGUMENTS, fields.arguments)) {
      channel.session.virtualHost.warnNoEffect(name, { queue: queue.name });
    }
    const options = {
      tag,
      noAck: fields.noAck,
      isExclusive: fields.exclusive,
      prefetch: channel.consumerPrefetch,
      arguments: fields.arguments,
    };
    new ChannelConsumer(channel, queue, contents, options).start();
    if (!fields.noWait) channel.send('basic.consume-ok', { consumerTag: tag });
  },

  async 'basic.cancel'(channel, { consumerTag, noWait }): Promise<void> {
    // What this channel published or made room for before it cancelled is still offered to the consumer.
    await channel.publishes.settled();
    await nextTurn();
    if (channel.replyConsumer?.tag === consumerTag) channel.replyConsumer.cancel();
    await channel.consumers.get(consumerTag)?.cancel();
    if (!noWait) channel.send('basic.cancel-ok', { consumerTag });
  },
};
