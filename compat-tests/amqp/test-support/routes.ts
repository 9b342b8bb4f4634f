import type { Options } from 'amqplib';
import type { Test } from 'tap';
import { type AmqpFixture, openChannel } from './fixture.ts';
import { drain } from './messages.ts';

/** A channel with short ways to build routes on it and to see where messages went. */
export async function routes(t: Test, amqp: AmqpFixture) {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const returned: string[] = [];
  channel.on('return', ({ content }) => returned.push(content.toString()));
  return {
    connection,
    channel,
    returned,
    exchange: (type: string, options: Options.AssertExchange = {}) => amqp.exchange(t, channel, type, options),
    async boundQueue(exchange: string, ...keys: string[]): Promise<string> {
      const { queue } = await channel.assertQueue('', { exclusive: true, durable: false });
      for (const key of keys) await channel.bindQueue(queue, exchange, key);
      return queue;
    },
    /** Publishes one mandatory message for each key, with the key as its body. */
    send(exchange: string, keys: string[], options: Options.Publish = {}): Promise<void> {
      for (const key of keys) channel.publish(exchange, key, Buffer.from(key), { mandatory: true, ...options });
      return channel.waitForConfirms();
    },
    drainAll: (...queues: string[]) => Promise.all(queues.map((queue) => drain(channel, queue))),
  };
}
