import t from 'tap';
import { connect, startHandler, until } from './test-support/harness.ts';

t.test('the broker counts bodies in and out, and times the store once for a batch', async (t) => {
  const { url, view } = await startHandler(t);
  const { channel } = await connect(url);
  await channel.assertQueue('q');
  for (let count = 0; count < 100; count++) channel.sendToQueue('q', Buffer.alloc(10));
  channel.sendToQueue('nowhere', Buffer.alloc(7));
  await channel.waitForConfirms();
  const traffic = view.operations.trafficOf('amqp');
  t.match(traffic, { messagesIn: 101, bytesIn: 1007, messagesOut: 0 });
  const timings = traffic.latencyCounts.reduce((sum, count) => sum + count);
  t.ok(timings > 0 && timings < 100 && traffic.latencySumMs > 0);
  await channel.get('q');
  let delivered = 0;
  await channel.consume('q', () => delivered++);
  await until(() => delivered === 99);
  t.match(traffic, { messagesOut: 100, bytesOut: 1000 });
});
