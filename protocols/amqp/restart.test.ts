import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Channel } from 'amqplib';
import t, { type Test } from 'tap';
import { startBroker } from '../../src/index.ts';
import { connect, until } from './test-support/harness.ts';

const PERSISTENT = { persistent: true };

async function start(t: Test, amqpVirtualHosts: string[] = []) {
  const dataDir = t.testdir();
  let broker = await startBroker({ dataDir, amqpVirtualHosts, logLevel: 'error' });
  const restart = async () => {
    await broker.stop();
    broker = await startBroker({ dataDir, logLevel: 'error' });
  };
  t.teardown(() => broker.stop());
  return { dataDir, restart, open: async (path = '') => (await connect(broker.endpoints.amqp + path)).channel };
}

async function drain(channel: Channel, queue: string) {
  const seen: string[] = [];
  for (let next = await channel.get(queue); next; next = await channel.get(queue)) seen.push(next.content.toString());
  return seen;
}

t.test('durable topology and unacknowledged messages survive a restart, and nothing else does', async (t) => {
  const { open, restart } = await start(t, ['a/b c']);
  const host = '/a%2Fb%20c';
  const before = await open(host);
  await before.assertExchange('kept', 'headers');
  await before.assertExchange('transient', 'fanout', { durable: false });
  await before.assertQueue('kept', { autoDelete: true, maxLength: 1000 });
  await before.assertQueue('transient', { durable: false });
  await before.assertQueue('exclusive', { exclusive: true });
  await before.bindQueue('kept', 'kept', '', { size: 1 });
  await before.bindQueue('kept', 'kept', '', { size: 2 });
  await before.unbindQueue('kept', 'kept', '', { size: 2 });
  await before.bindQueue('kept', 'transient', '');
  for (const text of ['held', 'acked', 'also held']) before.sendToQueue('kept', Buffer.from(text), PERSISTENT);
  await before.get('kept');
  before.ack((await before.get('kept')) as never);
  await before.consume('kept', () => {});
  await restart();

  const after = await open(host);
  for (const size of [1, 2]) after.publish('kept', '', Buffer.from(`size ${size}`), { headers: { size } });
  t.hasStrict(await after.get('kept'), { content: Buffer.from('held'), fields: { redelivered: true } });
  t.strictSame(await drain(after, 'kept'), ['also held', 'size 1']);
  await t.rejects(after.assertQueue('kept', { autoDelete: true }), /inequivalent arg 'x-max-length'/);
  await t.rejects((await open(host)).checkExchange('transient'), /404/);
  await t.rejects((await open(host)).checkQueue('transient'), /404/);
  await t.rejects((await open(host)).checkQueue('exclusive'), /404/);
});

t.test('what racing declarations and deletions leave is what a restart finds', async (t) => {
  const { open, restart } = await start(t);
  const churn = async (channel: Channel) => {
    for (let round = 0; round < 10; round++) {
      await channel.deleteQueue('raced');
      await channel.assertQueue('raced');
    }
  };
  const channel = await open();
  await channel.assertExchange('emptied', 'fanout', { autoDelete: true });
  await channel.assertQueue('raced');
  await channel.bindQueue('raced', 'emptied', '');
  await channel.bindQueue('raced', 'amq.fanout', '');
  channel.sendToQueue('raced', Buffer.from('old'), PERSISTENT);
  await channel.waitForConfirms();
  await Promise.all([open(), open(), open()].map(async (each) => churn(await each)));
  channel.sendToQueue('raced', Buffer.from('new'), PERSISTENT);
  await channel.waitForConfirms();
  await restart();

  const after = await open();
  after.publish('amq.fanout', '', Buffer.from('through a deleted binding'));
  t.strictSame(await drain(after, 'raced'), ['new']);
  await t.rejects(after.checkExchange('emptied'), /404/);
});

t.test('acknowledged messages give their disk space back', async (t) => {
  const { open, restart, dataDir } = await start(t);
  const storedBytes = async () => {
    const paths = (await readdir(dataDir, { recursive: true })).filter((path) => !/journal|reserve/.test(path));
    const sizes = await Promise.all(
      paths.map((path) =>
        stat(join(dataDir, path)).then(
          ({ size }) => size,
          () => 0,
        ),
      ),
    );
    return sizes.reduce((sum, size) => sum + size, 0);
  };
  const [count, body] = [40, Buffer.alloc(1_000_000, 'x')];
  const before = await open();
  await before.assertQueue('q');
  for (let index = 0; index < count; index++) before.sendToQueue('q', body, PERSISTENT);
  await before.waitForConfirms();
  await restart();
  t.ok((await storedBytes()) > count * body.length);

  const after = await open();
  await after.consume('q', (message) => message && after.ack(message));
  await t.resolves(until(async () => (await storedBytes()) < 4 * body.length));
});
