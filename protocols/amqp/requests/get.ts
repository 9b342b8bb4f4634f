import type { Channel } from '../channel/channel.ts';
import type { Session } from '../connection/session.ts';
import type { Queue } from '../queues/queue.ts';
import type { QueueContents } from '../queues/queue-contents.ts';
import { preconditionFailed } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';
import { checkAll, needsToTake } from './permissions.ts';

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

async function answer(channel: Channel, queue: Queue, contents: QueueContents, noAck: boolean): Promise<void> {
  const { session } = channel;
  if (session.output.isCongested && !session.isClosing) await roomOrClose(session);
  if (session.isClosing) return;
  queue.checkExists();
  // Again, because a client can keep its get waiting for as long as it likes.
  checkAll(session, needsToTake(session, queue.name));
  const taken = await contents.take();
  if (!taken) {
    for (const { counters } of [channel, queue, session.virtualHost]) counters.gotEmpty++;
    channel.send('basic.get-empty', { reserved: '' });
    return;
  }
  const { content, redelivered } = taken;
  const deliveryTag = channel.track(queue, taken, undefined, noAck);
  session.output.frames().getOk(channel.number, { deliveryTag, redelivered }, contents.readyCount, content);
}

export const getHandlers: Handlers = {
  async 'basic.get'(channel, { queue: name, noAck }): Promise<void> {
    const queue = channel.queue(name);
    const { maxUnacknowledged } = channel.session.server;
    if (!noAck && channel.unacknowledged.size + (channel.transaction?.settledCount ?? 0) >= maxUnacknowledged) {
      throw preconditionFailed(`this channel has reached the limit of ${maxUnacknowledged} unacknowledged messages`);
    }
    queue.touch();
    await channel.publishes.settled();
    const contents = await queue.open();
    // Other channels' messages are worth a wait for the disk only when there is nothing else to hand over.
    if (contents.readyCount === 0) await Promise.all([queue.writer.settled(), queue.refresh()]);
    await channel.session.gets.run(() => answer(channel, queue, contents, noAck));
  },
};
