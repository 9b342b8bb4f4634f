import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';

export const channelHandlers: Handlers = {
  'basic.qos'(channel, { prefetchSize, prefetchCount, global }): void {
    if (prefetchSize !== 0) throw new AmqpError('NOT_IMPLEMENTED', `prefetch_size!=0 (${prefetchSize})`);
    // In RabbitMQ a per-consumer limit lifts the shared one, but not the other way round.
    channel.sharedPrefetch.setLimit(global ? prefetchCount : 0);
    if (!global) channel.consumerPrefetch = prefetchCount;
    channel.send('basic.qos-ok', {});
  },

  'confirm.select'(channel, { noWait }): void {
    if (channel.transaction) throw preconditionFailed('cannot switch from tx to confirm mode');
    channel.publishes.enableConfirms();
    if (!noWait) channel.send('confirm.select-ok', {});
  },

  'channel.flow'(channel, { active }): void {
    if (!active) throw new AmqpError('NOT_IMPLEMENTED', 'active=false');
    channel.send('channel.flow-ok', { active });
  },

  /** Left over from AMQP 0-8. Some clients still ask for a ticket, which nothing checks. */
  'access.request'(channel): void {
    channel.send('access.request-ok', { ticket: 1 });
  },
};
