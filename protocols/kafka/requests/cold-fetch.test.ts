import { randomBytes } from 'node:crypto';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { startBroker } from '../../../src/index.ts';

const READERS = 4;
const MESSAGES = 400;

// Reads from disk share recycled memory. A response too large for the socket to take at once must keep its share.
t.test('readers of different backlogs each get their own bytes', async (t) => {
  const broker = await startBroker({
    dataDir: t.testdir(),
    kafkaInitialRebalanceDelay: 0,
    durability: 'os',
    memoryBudget: '16MiB',
  });
  const kafka = new Kafka({ brokers: [broker.endpoints.kafka], logLevel: logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  const backlogs = Array.from({ length: READERS }, (_, index) => ({ topic: `t${index}`, value: randomBytes(50_000) }));
  for (let count = 0; count < MESSAGES; count++) {
    await producer.sendBatch({ topicMessages: backlogs.map(({ topic, value }) => ({ topic, messages: [{ value }] })) });
  }
  await producer.disconnect();

  const intactCounts = backlogs.map(async ({ topic, value }) => {
    const consumer = kafka.consumer({ groupId: topic, maxBytesPerPartition: 10_000_000, maxWaitTimeInMs: 50 });
    const intact = [];
    await consumer.subscribe({ topic, fromBeginning: true });
    await consumer.run({ eachMessage: async ({ message }) => void intact.push(value.equals(message.value)) });
    await eventually(() => intact.length === MESSAGES, `all of ${topic}`).finally(() => consumer.disconnect());
    return intact.filter(Boolean).length;
  });
  t.same(await Promise.all(intactCounts).finally(() => broker.stop()), Array(READERS).fill(MESSAGES));
});
