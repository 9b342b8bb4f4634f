// Takes orders from Kafka, books each with a carrier through a RabbitMQ work queue, and announces it on Kafka.
// A booking that fails is tried again after half an hour, and after three attempts it is set aside.
import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';

const RETRY_AFTER_MS = 30 * 60_000;
const MAX_ATTEMPTS = 3;

async function declareQueues(channel) {
  const onward = (queue) => ({ deadLetterExchange: '', deadLetterRoutingKey: queue });
  await channel.assertQueue('bookings', onward('bookings.retry'));
  await channel.assertQueue('bookings.retry', { ...onward('bookings'), messageTtl: RETRY_AFTER_MS });
  await channel.assertQueue('bookings.failed');
}

function enqueue(channel, queue, content) {
  return new Promise((resolve, reject) => {
    channel.sendToQueue(queue, content, { persistent: true }, (error) => (error ? reject(error) : resolve()));
  });
}

function attemptsOf(job) {
  const rejections = job.properties.headers?.['x-death']?.find(({ queue }) => queue === 'bookings');
  return (rejections?.count ?? 0) + 1;
}

/** `carrier.book(order)` resolves to a tracking number. */
export async function startShipping({ KAFKA_BROKERS, AMQP_URL }, carrier) {
  const retry = { initialRetryTime: 50 };
  const kafka = new Kafka({
    clientId: 'shipping',
    brokers: KAFKA_BROKERS.split(','),
    retry,
    logLevel: logLevel.NOTHING,
  });
  // Idempotent, so that sending again after a lost reply announces nothing twice.
  const producer = kafka.producer({ idempotent: true, retry, createPartitioner: Partitioners.DefaultPartitioner });
  const consumer = kafka.consumer({ groupId: 'shipping', retry });
  const connection = await amqp.connect(AMQP_URL);
  const channel = await connection.createConfirmChannel();
  await Promise.all([producer.connect(), declareQueues(channel), channel.prefetch(1)]);

  async function ship(job) {
    try {
      const order = JSON.parse(job.content);
      const value = JSON.stringify({ order: order.id, tracking: await carrier.book(order) });
      await producer.send({ topic: 'shipments', messages: [{ key: order.id, value }] });
    } catch (error) {
      if (attemptsOf(job) < MAX_ATTEMPTS) throw error;
      await enqueue(channel, 'bookings.failed', job.content);
    }
  }

  let working;
  const { consumerTag } = await channel.consume('bookings', (job) => {
    if (job === null) return;
    working = ship(job).then(
      () => channel.ack(job),
      () => channel.reject(job, false),
    );
  });
  // The offset is committed only once the queue has confirmed the job.
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({ eachMessage: ({ message }) => enqueue(channel, 'bookings', message.value) });

  return {
    async stop() {
      await consumer.disconnect();
      await channel.cancel(consumerTag);
      await working;
      await Promise.all([producer.disconnect(), channel.close()]);
      await connection.close();
    },
  };
}
