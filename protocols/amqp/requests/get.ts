import type { Delivery as Taken } from '../../../broker/subscriptions/subscription.ts';
import type { Channel, Delivery } from '../channel/channel.ts';
import type { Session } from '../connection/session.ts';
import { contentOf } from '../queues/stored-message.ts';
import type { Handlers } from './handler.ts';

/** Resolves once the output has room or the connection is closing, so that unread answers cannot pile up. */
function roomOrClose({ output }: Session): Promise<void> {
  return new Promise((resolve) => {
    const waiter = {
      wake(): void {
        output.waiting.leave(waiter);
        resolve();
      },
    };
    output.waiting.join(waiter);
  });
}

function handOver(channel: Channel, delivery: Delivery, { record, earlierDeliveries }: Taken, noAck: boolean): void {
  const content = contentOf(record);
  const mark = { deliveryTag: channel.track(delivery, noAck), redelivered: earlierDeliveries > 0 };
  channel.session.output.frames().getOk(channel.number, mark, delivery.subscription.readyCount, content);
}

export const getHandlers: Handlers = {
  async 'basic.get'(channel, { queue: name, noAck }): Promise<void> {
    const { session } = channel;
    const queue = channel.queue(name);
    await channel.publishes.settled();
    if (session.output.isCongested && !session.isClosing) await roomOrClose(session);
    const subscription = await queue.open();
    // Other channels' messages are worth a wait for the disk only when there is nothing else to hand over.
    if (subscription.readyCount === 0) await queue.writer.settled();
    if (session.isClosing) return;
    const taken = await subscription.take();
    if (!taken) {
      channel.send('basic.get-empty', { reserved: '' });
      return;
    }
    const { offset } = taken.record;
    try {
      handOver(channel, { queue, subscription, offset, consumer: undefined }, taken, noAck);
    } catch (error) {
      subscription.release(offset);
      throw error;
    }
  },
};
