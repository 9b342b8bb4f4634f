import { once } from 'node:events';
import amqplib from 'amqplib';
import kafkajs from 'kafkajs';
import { Client } from '../../src/client/index.ts';
import type { Endpoints } from '../../src/index.ts';

const NAME = 'stalled';
const MESSAGES_PER_REQUEST = 200;
const KAFKA_PRODUCERS = 4;

/** Each consumer asks for as much at once as its protocol allows, and acknowledges nothing. */
export interface ClientPair {
  /** Resolves once it has subscribed. */
  consume(endpoints: Endpoints, onMessage: () => void): Promise<void>;
  /** As fast as the broker takes them. Resolves once all are acknowledged. */
  produce(endpoints: Endpoints, body: Buffer, count: number): Promise<void>;
}

function kafkaClient({ kafka }: Endpoints): kafkajs.Kafka {
  return new kafkajs.Kafka({ brokers: [kafka], logLevel: kafkajs.logLevel.NOTHING, connectionTimeout: 10_000 });
}

const kafka: ClientPair = {
  async consume(endpoints, onMessage) {
    const most = 2 ** 30;
    const consumer = kafkaClient(endpoints).consumer({ groupId: NAME, maxBytes: most, maxBytesPerPartition: most });
    await consumer.subscribe({ topic: NAME, fromBeginning: true });
    await consumer.run({ autoCommit: false, eachMessage: async () => onMessage() });
  },
  async produce(endpoints, value, count) {
    let left = count;
    const sendSome = async (): Promise<void> => {
      const producer = kafkaClient(endpoints).producer();
      await producer.connect();
      while (left > 0) {
        const messages = Array.from({ length: Math.min(left, MESSAGES_PER_REQUEST) }, () => ({ value }));
        left -= messages.length;
        await producer.send({ topic: NAME, messages });
      }
      await producer.disconnect();
    };
    await Promise.all(Array.from({ length: KAFKA_PRODUCERS }, sendSome));
  },
};

function amqp({ persistent, noAck }: { persistent: boolean; noAck: boolean }): ClientPair {
  return {
    async consume(endpoints, onMessage) {
      const channel = await (await amqplib.connect(endpoints.amqp)).createChannel();
      await channel.assertQueue(NAME, { durable: persistent });
      await channel.consume(NAME, onMessage, { noAck });
    },
    async produce(endpoints, body, count) {
      const connection = await amqplib.connect(endpoints.amqp);
      const channel = await connection.createConfirmChannel();
      for (let left = count; left > 0; left--) {
        if (!channel.sendToQueue(NAME, body, { persistent })) await once(channel, 'drain');
      }
      await channel.waitForConfirms();
      await connection.close();
    },
  };
}

const native: ClientPair = {
  async consume(endpoints, onMessage) {
    const options = { topic: NAME, subscription: NAME, queueSize: 1_000_000 };
    const consumer = await new Client(endpoints.native).subscribe(options);
    void consumer.receive().then(onMessage);
  },
  async produce(endpoints, body, count) {
    const client = new Client(endpoints.native);
    const producer = await client.createProducer({ topic: NAME });
    for (let left = count; left > 0; left--) {
      await producer.ready();
      // A failure is an unhandled rejection, which ends the run.
      void producer.send(body);
    }
    await client.close();
  },
};

export const CLIENT_PAIRS: Record<string, ClientPair> = {
  kafka,
  'amqp-persistent': amqp({ persistent: true, noAck: false }),
  'amqp-transient': amqp({ persistent: false, noAck: true }),
  native,
};
