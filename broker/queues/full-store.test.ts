import amqp from 'amqplib';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { startBroker } from '../../src/index.ts';

t.test('an in-memory broker that a queue has filled can be drained, and then takes messages again', async (t) => {
  // With a disk alarm, the publisher would be blocked before the store was full.
  const broker = await startBroker({ inMemoryLimit: '1MiB', diskFreeLimit: 0, logLevel: 'silent' });
  t.teardown(() => broker.stop());
  const connection = await amqp.connect(broker.endpoints.amqp);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('q', { durable: true });
  const isTaken = (bytes) =>
    new Promise((resolve) => channel.sendToQueue('q', Buffer.alloc(bytes), {}, (error) => resolve(!error)));
  let taken = 0;
  for (const bytes of [100_000, 1000, 0]) while (await isTaken(bytes)) taken++;

  let received = 0;
  await channel.consume('q', (message) => channel.ack(message, void received++));
  await eventually(() => received === taken, 'every message that was confirmed');
  t.ok(await eventually(() => isTaken(900_000), 'room for more', { intervalMs: 100 }));
  await connection.close();
});
