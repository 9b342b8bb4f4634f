import type { Channel, ConfirmChannel, ConsumeMessage, GetMessage, Options } from 'amqplib';
import { eventually } from '../../support/eventually.ts';

const PATIENCE = { timeoutMs: 10_000, intervalMs: 2 };

/** Publishes and waits for the confirm, after which the message is in every queue that it was routed to. */
export function publish(
  channel: ConfirmChannel,
  [exchange, routingKey]: [string, string],
  content: string | Buffer,
  options: Options.Publish = {},
): Promise<void> {
  channel.publish(exchange, routingKey, Buffer.from(content), options);
  return channel.waitForConfirms();
}

/** Sends persistent messages straight to a queue and waits for their confirms. */
export function fill(channel: ConfirmChannel, queue: string, bodies: string[]): Promise<void> {
  for (const text of bodies) channel.sendToQueue(queue, Buffer.from(text), { persistent: true });
  return channel.waitForConfirms();
}

/** Gets a message that must be there, and leaves it unacknowledged. */
export async function take(channel: Channel, queue: string): Promise<GetMessage> {
  const message = await channel.get(queue);
  if (!message) throw new Error(`Queue ${queue} is empty`);
  return message;
}

/** Empties a queue and returns the bodies. A redelivered one is marked with a star. */
export async function drain(channel: Channel, queue: string): Promise<string[]> {
  const bodies: string[] = [];
  for (;;) {
    const message = await channel.get(queue, { noAck: true });
    if (!message) return bodies;
    bodies.push(label(message));
  }
}

export function label({ content, fields }: GetMessage | ConsumeMessage): string {
  return `${content}${fields.redelivered ? '*' : ''}`;
}

/** The number of messages that wait for a consumer, which leaves out the unacknowledged. */
export async function readyCount(channel: Channel, queue: string): Promise<number> {
  return (await channel.checkQueue(queue)).messageCount;
}

export async function untilReady(channel: Channel, queue: string, count: number): Promise<void> {
  await eventually(async () => (await readyCount(channel, queue)) === count, `${count} ready messages`, PATIENCE);
}

export interface Inbox {
  consumerTag: string;
  messages: ConsumeMessage[];
  /** Waits until at least `count` messages have arrived, and returns the labels of all. */
  received(count: number): Promise<string[]>;
  /** Waits for the message at `index`. */
  at(index: number): Promise<ConsumeMessage>;
  untilCancelled(): Promise<void>;
}

export async function consume(channel: Channel, queue: string, options: Options.Consume = {}): Promise<Inbox> {
  const messages: ConsumeMessage[] = [];
  let cancelled = false;
  const onMessage = (message: ConsumeMessage | null): void => {
    if (message) messages.push(message);
    else cancelled = true;
  };
  const { consumerTag } = await channel.consume(queue, onMessage, options);
  const at = (index: number): Promise<ConsumeMessage> =>
    eventually(() => messages[index], `delivery ${index + 1}`, PATIENCE);
  return {
    consumerTag,
    messages,
    at,
    received: (count) => at(count - 1).then(() => messages.map(label)),
    async untilCancelled() {
      await eventually(() => cancelled, 'basic.cancel', PATIENCE);
    },
  };
}
