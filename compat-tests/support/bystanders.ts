import amqplib from 'amqplib';
import kafkajs from 'kafkajs';
import { Client } from '../../src/client/index.ts';
import type { Endpoints } from '../../src/index.ts';

/** A client that stays connected while others misbehave. */
export interface Bystander {
  /** Writes a message, and resolves to the one that it then reads. */
  roundTrip(text: string): Promise<string | undefined>;
  close(): Promise<unknown>;
}

const NAME = 'bystander';

export async function kafkaBystander({ kafka }: Endpoints): Promise<Bystander> {
  const client = new kafkajs.Kafka({ brokers: [kafka], logLevel: kafkajs.logLevel.NOTHING, connectionTimeout: 10_000 });
  const producer = client.producer();
  const consumer = client.consumer({ groupId: NAME, maxWaitTimeInMs: 100 });
  let onMessage = (_text: string | undefined): void => {};
  await producer.connect();
  await consumer.subscribe({ topic: NAME, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => onMessage(message.value?.toString()) });
  return {
    roundTrip: (value) =>
      new Promise((resolve, reject) => {
        onMessage = resolve;
        producer.send({ topic: NAME, messages: [{ value }] }).catch(reject);
      }),
    close: () => Promise.all([producer.disconnect(), consumer.disconnect()]),
  };
}

export async function amqpBystander({ amqp }: Endpoints): Promise<Bystander> {
  const connection = await amqplib.connect(amqp, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(NAME, { durable: true });
  return {
    async roundTrip(text) {
      channel.sendToQueue(NAME, Buffer.from(text), { persistent: true });
      await channel.waitForConfirms();
      const message = await channel.get(NAME, { noAck: true });
      return message ? message.content.toString() : undefined;
    },
    close: () => connection.close(),
  };
}

export async function nativeBystander({ native }: Endpoints): Promise<Bystander> {
  const client = new Client(native);
  const consumer = await client.subscribe({ topic: NAME, subscription: NAME });
  const producer = await client.createProducer({ topic: NAME });
  return {
    async roundTrip(text) {
      await producer.send(Buffer.from(text));
      const message = await consumer.receive();
      await consumer.ack(message);
      return message.value.toString();
    },
    close: () => client.close(),
  };
}
