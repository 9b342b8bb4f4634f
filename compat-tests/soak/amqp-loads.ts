import assert from 'node:assert/strict';
import type { Socket } from 'node:net';
import type { Channel, ChannelModel, ConfirmChannel, Options } from 'amqplib';
import { openTransactional } from '../amqp/test-support/transactions.ts';
import { eventually } from '../support/eventually.ts';
import { freshName, type Load, settle, visits } from './load.ts';
import { Tally } from './tally.ts';

export async function consumeInto(tally: Tally, channel: Channel, queue: string): Promise<void> {
  await channel.consume(queue, (message) => {
    if (!message) return;
    channel.ack(message);
    tally.receive(message.content);
  });
}

function publishAll(
  channel: ConfirmChannel,
  exchange: string,
  key: string,
  bodies: Buffer[],
  options?: Options.Publish,
) {
  for (const body of bodies) channel.publish(exchange, key, body, { persistent: true, ...options });
  return channel.waitForConfirms();
}

/** amqplib has no way to drop a connection without a goodbye. */
function cutOff({ connection }: ChannelModel): void {
  (connection as unknown as { stream: Socket }).stream.destroy(new Error('cut off'));
}

const steady: Load = {
  name: 'amqp: a durable queue',
  everyMs: 100,
  async open(site) {
    const [connection, tally] = [await site.amqp(), new Tally()];
    const [sending, receiving] = [await connection.createConfirmChannel(), await connection.createChannel()];
    await sending.assertQueue('steady', { durable: true });
    await receiving.prefetch(10);
    await consumeInto(tally, receiving, 'steady');
    return {
      step: () => publishAll(sending, '', 'steady', tally.batch(20, 1000)).then(() => settle(tally, 20)),
      close: () => connection.close(),
    };
  },
};

const temporaryQueues = visits('amqp: temporary queues', 200, async (site) => {
  const [connection, tally, exchange] = [await site.amqp(), new Tally(), freshName('exchange')];
  const channel = await connection.createConfirmChannel();
  await channel.assertExchange(exchange, 'topic', { durable: false, autoDelete: true });
  const { queue } = await channel.assertQueue('', { exclusive: true, maxPriority: 3 });
  await channel.bindQueue(queue, exchange, `#.${exchange}`);
  await consumeInto(tally, channel, queue);
  await publishAll(channel, exchange, `to.${exchange}`, tally.batch(10, 200), { persistent: false });
  await settle(tally);
  await connection.close();
  return tally.sentCount;
});

/** On one connection: dead letters by expiry, and a channel that ends with an error. */
const channels: Load = {
  name: 'amqp: channels',
  everyMs: 200,
  async open(site) {
    const connection = await site.amqp();
    const step = async (): Promise<number> => {
      const [tally, source, target] = [new Tally(), freshName('expiring'), freshName('dead')];
      const channel = (await connection.createConfirmChannel()).on('error', () => {});
      await channel.assertQueue(target, { arguments: { 'x-queue-type': 'quorum' } });
      await channel.assertQueue(source, { messageTtl: 5, deadLetterExchange: '', deadLetterRoutingKey: target });
      await consumeInto(tally, channel, target);
      await publishAll(channel, '', source, tally.batch(5, 500));
      await settle(tally);
      for (const queue of [source, target]) await channel.deleteQueue(queue);
      await assert.rejects(channel.checkQueue(source), /NOT_FOUND/);
      return tally.sentCount;
    };
    return { step, close: () => connection.close() };
  },
};

const dropouts = visits('amqp: dropped with deliveries', 400, async (site) => {
  const [doomed, tally, queue] = [await site.amqp(), new Tally(), freshName('dropped')];
  const channel = await doomed.createConfirmChannel();
  await channel.assertQueue(queue, { durable: true });
  await channel.assertQueue('', { exclusive: true });
  await publishAll(channel, '', queue, tally.batch(10, 3000));
  let heldCount = 0;
  await channel.consume(queue, () => heldCount++);
  await eventually(() => heldCount === tally.sentCount, 'the first deliveries');
  const transactional = await openTransactional(doomed);
  transactional.sendToQueue(queue, tally.forbidden(3000));
  await transactional.checkQueue(queue);
  cutOff(doomed);

  const heir = await site.amqp();
  const second = await heir.createChannel();
  await consumeInto(tally, second, queue);
  await settle(tally);
  await second.deleteQueue(queue);
  await heir.close();
  return tally.sentCount;
});

export const AMQP_LOADS = [steady, temporaryQueues, channels, dropouts];
