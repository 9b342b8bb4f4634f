import type { Channel } from '../channel/channel.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';

function reject(channel: Channel, deliveryTag: number, multiple: boolean, requeue: boolean): void {
  channel.answer(deliveryTag, multiple, requeue ? 'requeued' : 'rejected');
}

function recover(channel: Channel, requeue: boolean): void {
  if (!requeue) throw new AmqpError('NOT_IMPLEMENTED', 'requeue=false');
  channel.settle(channel.unacknowledged.takeAll(), 'requeued');
}

export const acknowledgementHandlers: Handlers = {
  'basic.ack'(channel, { deliveryTag, multiple }): void {
    channel.answer(deliveryTag, multiple, 'acknowledged');
  },

  'basic.nack'(channel, { deliveryTag, multiple, requeue }): void {
    reject(channel, deliveryTag, multiple, requeue);
  },

  'basic.reject'(channel, { deliveryTag, requeue }): void {
    reject(channel, deliveryTag, false, requeue);
  },

  'basic.recover'(channel, { requeue }): void {
    recover(channel, requeue);
    channel.send('basic.recover-ok', {});
  },

  'basic.recover-async'(channel, { requeue }): void {
    recover(channel, requeue);
  },
};
