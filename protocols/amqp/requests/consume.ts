import { setImmediate as nextTurn } from 'node:timers/promises';
import { ChannelConsumer } from '../channel/consumer.ts';
import { CONSUMER_ARGUMENTS, checkArguments, ineffectiveArguments } from '../topology/arguments.ts';
import { generateName } from '../topology/names.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';

export const consumeHandlers: Handlers = {
  async 'basic.consume'(channel, fields): Promise<void> {
    const tag = fields.consumerTag || generateName('amq.ctag');
    if (channel.consumers.has(tag)) throw new AmqpError('NOT_ALLOWED', `attempt to reuse consumer tag '${tag}'`);
    const queue = channel.queue(fields.queue);
    checkArguments(CONSUMER_ARGUMENTS, fields.arguments, queue.description);
    const contents = await queue.open();
    queue.checkExists();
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
    await channel.consumers.get(consumerTag)?.cancel();
    if (!noWait) channel.send('basic.cancel-ok', { consumerTag });
  },
};
