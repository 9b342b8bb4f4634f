import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import { startTestBroker } from '../index.ts';

const retry = { initialRetryTime: 10, maxRetryTime: 100, retries: 100 };

/** For waits that are expected to end, on a machine that may be busy. */
export const PATIENT = { timeout: '30s' };
/** For those that are expected not to. */
export const BRIEF = { timeout: 20 };

export const textsOf = (messages) => messages.map(({ text }) => text);

/** The broker stops after the clients that the test makes later. */
export async function brokerFor(t, options = {}) {
  const broker = await startTestBroker({ logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  return broker;
}

const kafkaOf = ({ endpoints }) => new Kafka({ brokers: [endpoints.kafka], logLevel: logLevel.NOTHING, retry });

export async function producerFor(t, broker, options = {}) {
  const producer = kafkaOf(broker).producer({ createPartitioner: Partitioners.DefaultPartitioner, retry, ...options });
  t.teardown(() => producer.disconnect());
  await producer.connect();
  return producer;
}

export async function consumerFor(t, broker, groupId, subscription, run = {}) {
  const consumer = kafkaOf(broker).consumer({ groupId, heartbeatInterval: 20, maxWaitTimeInMs: 20, retry });
  const seen = { values: [], joins: 0 };
  consumer.on(consumer.events.GROUP_JOIN, () => seen.joins++);
  t.teardown(() => consumer.disconnect());
  await consumer.subscribe(subscription);
  await consumer.run({ eachMessage: async ({ message }) => void seen.values.push(String(message.value)), ...run });
  return seen;
}

/** `closed` resolves to the error that ended the connection. */
export async function amqpFor(t, { endpoints }) {
  const connection = await amqp.connect(endpoints.amqp, { noDelay: true });
  const closed = new Promise((resolve) => connection.on('error', () => {}).on('close', resolve));
  t.teardown(() => Promise.race([closed, connection.close().catch(() => {})]));
  const channel = (await connection.createConfirmChannel()).on('error', () => {});
  const send = (queue, text, options = {}) =>
    new Promise((resolve, reject) =>
      channel.sendToQueue(queue, Buffer.from(text), { persistent: true, ...options }, (error) =>
        error ? reject(error) : resolve(),
      ),
    );
  return { connection, channel, closed, send };
}

/** The arguments of a queue whose messages go on to another. */
export const expiringInto = (queue, ttlMs) => ({
  arguments: { 'x-message-ttl': ttlMs, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue },
});
