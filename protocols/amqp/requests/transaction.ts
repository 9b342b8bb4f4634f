import type { Channel } from '../channel/channel.ts';
import { Transaction } from '../channel/transaction.ts';
import { preconditionFailed } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';
import { checkTopicsAgain, sendOn } from './publish.ts';

function transactionOf({ transaction }: Channel): Transaction {
  if (!transaction) throw preconditionFailed('channel is not transactional');
  return transaction;
}

export const transactionHandlers: Handlers = {
  async 'tx.select'(channel): Promise<void> {
    if (channel.publishes.isConfirming) throw preconditionFailed('cannot switch from confirm to tx mode');
    // So that what becomes of earlier messages is not held against the first commit.
    await channel.publishes.settled();
    channel.transaction ??= new Transaction(channel.session.gate, channel.session.server);
    channel.send('tx.select-ok', {});
  },

  async 'tx.commit'(channel): Promise<void> {
    const transaction = transactionOf(channel);
    const { publishes } = channel;
    const declinedBefore = publishes.declinedCount;
    const held = transaction.takePublishes();
    for (const { message, destinations } of held) checkTopicsAgain(channel.session, message, destinations);
    for (const { message, destinations } of held) sendOn(channel, message, destinations);
    // Messages first: a crash or a refusal must not leave the input acknowledged and what was made of it lost.
    await publishes.settled();
    if (publishes.hasLostMessages) return;
    if (publishes.declinedCount > declinedBefore) {
      // The other messages are still offered to this channel's consumers.
      await Promise.all([...channel.consumers.values()].map((consumer) => consumer.catchUp()));
      throw preconditionFailed('partial tx completion');
    }
    const settlements = transaction.takeSettlements();
    const queues = new Set(settlements.flatMap(({ deliveries }) => deliveries.map(({ queue }) => queue)));
    // As in RabbitMQ, the new messages meet the consumers before a reject does, which a TTL of 0 or a length limit shows.
    if (settlements.some(({ outcome }) => outcome !== 'acknowledged'))
      await Promise.all([...queues].map((queue) => queue.contents?.catchUp?.()));
    for (const { deliveries, outcome } of settlements) channel.settle(deliveries, outcome);
    await Promise.all([...queues].filter((queue) => queue.survivesRestart).map((queue) => queue.flush()));
    channel.send('tx.commit-ok', {});
  },

  'tx.rollback'(channel): void {
    transactionOf(channel);
    channel.rollBack();
    channel.send('tx.rollback-ok', {});
  },
};
