import assert from 'node:assert/strict';
import { after, beforeEach, test } from 'node:test';
import { startTestBroker } from 'headrace/testing';
import { Kafka, logLevel } from 'kafkajs';

const broker = await startTestBroker();
beforeEach(() => broker.reset());
after(() => broker.stop());

test('a consumer gets what is published after it has started', async (t) => {
  const orders = broker.topic('orders');
  await orders.create({ partitions: 3 });
  const kafka = new Kafka({ brokers: [broker.endpoints.kafka], logLevel: logLevel.NOTHING });
  const consumer = kafka.consumer({ groupId: 'billing' });
  t.after(() => consumer.disconnect());
  const billed = [];
  await consumer.subscribe({ topic: 'orders' });
  await consumer.run({ eachMessage: async ({ message }) => void billed.push(JSON.parse(message.value)) });

  await broker.group('billing').waitUntilFetching();
  await orders.seed([{ key: 'ada', json: { id: 1 } }]);
  await broker.group('billing').waitUntilCaughtUp();

  assert.deepEqual(billed, [{ id: 1 }]);
});
