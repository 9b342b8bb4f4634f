import amqp from 'amqplib';
import { startTestBroker } from 'headrace/testing';
import t from 'tap';

t.test('a publisher hears of a nack', async (t) => {
  const broker = await startTestBroker();
  const connection = await amqp.connect(broker.endpoints.amqp);
  t.teardown(() => connection.close().finally(() => broker.stop()));
  await broker.queue('emails').create();
  await broker.fault({ effect: 'nack', queue: 'emails' });

  const channel = await connection.createConfirmChannel();
  channel.sendToQueue('emails', Buffer.from('hello'));

  await t.rejects(channel.waitForConfirms(), /nacked/);
  t.same(await broker.queue('emails').messages(), []);
});
