import type { ConfirmChannel, GetMessage } from 'amqplib';
import type { Test } from 'tap';
import { eventually } from '../../support/eventually.ts';
import type { AmqpFixture } from './fixture.ts';

export const QUEUE_TYPES = ['classic', 'quorum'];

export const deadLetteringTo = (queue: string) => ({
  'x-dead-letter-exchange': '',
  'x-dead-letter-routing-key': queue,
});

/** A channel, a queue with these arguments, and the queue that gets its dead letters. */
export async function queueWithGrave(t: Test, amqp: AmqpFixture, args: object) {
  const channel = await amqp.channel(t);
  const grave = await amqp.queue(t, channel);
  const queue = await amqp.queue(t, channel, { arguments: { ...deadLetteringTo(grave), ...args } });
  return { channel, queue, grave };
}

/** Waits for a message, and leaves it unacknowledged. */
export function awaitMessage(channel: ConfirmChannel, queue: string): Promise<GetMessage> {
  return eventually(async () => (await channel.get(queue)) || undefined, `a message in ${queue}`, { intervalMs: 5 });
}

/** Publishes without waiting in between. Resolves to whether each was confirmed rather than refused. */
export function offer(channel: ConfirmChannel, queue: string, bodies: string[]): Promise<boolean[]> {
  const send = (body: string): Promise<boolean> =>
    new Promise((resolve) => channel.sendToQueue(queue, Buffer.from(body), {}, (error) => resolve(!error)));
  return Promise.all(bodies.map(send));
}
