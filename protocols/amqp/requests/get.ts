import type { Subscription, Delivery as Taken } from '../../../broker/subscriptions/subscription.ts';
import type { Channel, Delivery } from '../channel/channel.ts';
import type { Session } from '../connection/session.ts';
import type { Queue } from '../queues/queue.ts';
import { contentOf } from '../queues/stored-message.ts';
import { preconditionFailed } from '../wire/errors.ts';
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

async function answer(channel: Channel, queue: Queue, subscription: Subscription, noAck: boolean): Promise<void> {
  const { session } = channel;
  if (session.output.isCongested && !session.isClosing) await roomOrClose(session);
  if (session.isClosing) return;
  queue.checkExists();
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
}

export const getHandlers: Handlers = {
  async 'basic.get'(channel, { queue: name, noAck }): Promise<void> {
    const queue = channel.queue(name);
    const { maxUnacknowledged } = channel.session.server;
    if (!noAck && channel.unacknowledged.size >= maxUnacknowledged) {
      throw preconditionFailed(`this channel has reached the limit of ${maxUnacknowledged} unacknowledged messages`);
    }
    await channel.publishes.settled();
    const subscription = await queue.open();
    // Other channels' messages are worth a wait for the disk only when there is nothing else to hand over.
    if (subscription.readyCount === 0) await queue.writer.settled();
    await channel.session.gets.run(() => answer(channel, queue, subscription, noAck));
  },
};
