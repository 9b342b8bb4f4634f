import { once } from 'node:events';
import t from 'tap';
import { SUSTAINED_PRESSURE_MS } from '../../../broker/alarms.ts';
import { publishFrames, RawClient } from '../../../compat-tests/amqp/test-support/raw-client.ts';
import { startBroker } from '../../../src/index.ts';
import { connect, startHandler, until } from '../test-support/harness.ts';

const BODY = Buffer.from('body');

async function watched(url: string) {
  const client = await connect(url);
  const events: string[] = [];
  client.connection.on('blocked', (reason) => events.push(reason)).on('unblocked', () => events.push('unblocked'));
  await client.channel.assertQueue('q');
  return { ...client, events };
}

async function setFree({ disk, alarms }, freeBytes: number) {
  disk.freeBytes = freeBytes;
  disk.clock.advance(10_000);
  await until(() => alarms.diskFreeBytes === freeBytes);
}

t.test('a disk alarm blocks a connection when it publishes, and lets consumers drain', async (t) => {
  const rig = await startHandler(t);
  const [publisher, consumer] = [await watched(`${rig.url}?heartbeat=60`), await watched(`${rig.url}?heartbeat=0`)];
  publisher.channel.sendToQueue('q', Buffer.from('before'));
  await publisher.channel.waitForConfirms();
  await setFree(rig, 1000);
  await publisher.channel.checkQueue('q');
  t.strictSame(publisher.events, []);
  publisher.channel.sendToQueue('q', Buffer.from('during'));
  await until(() => publisher.events.length === 1);
  rig.clock.advance(600_000);
  consumer.channel.ack((await consumer.channel.get('q')) || t.fail('no message'));
  t.equal(await consumer.channel.get('q'), false);

  await setFree(rig, 2 ** 20 + 1);
  t.ok(rig.alarms.raised.has('disk'), 'just above the limit is not enough to clear it');
  await setFree(rig, 2 ** 30);
  await publisher.channel.waitForConfirms();
  t.strictSame([publisher.events, consumer.events], [['low on disk', 'unblocked'], []]);
  t.match(await consumer.channel.get('q'), { content: Buffer.from('during') });
});

t.test('a client without the capability is blocked and not told, and can still be closed', async (t) => {
  const rig = await startHandler(t);
  const client = await RawClient.connect(`127.0.0.1:${rig.port}`);
  t.teardown(() => client.socket.destroy());
  await client.open();
  await setFree(rig, 0);
  client.socket.write(...publishFrames(1, 'q', 'held'));
  await until(() => rig.sockets[0].isPaused());
  await rig.users.delete('guest');
  t.equal(await client.connectionRefusal(), "320 none: CONNECTION_FORCED - user 'guest' is deleted");
  await client.socket.closed();
});

t.test('back-pressure is announced only once it has lasted', async (t) => {
  const { url, backpressure, sockets, disk } = await startHandler(t);
  const { channel, events } = await watched(url);
  const pressFor = async (durationMs: number) => {
    backpressure.isFull = true;
    channel.sendToQueue('q', BODY);
    await until(() => sockets[0].isPaused());
    disk.clock.advance(durationMs);
    backpressure.makeRoom();
    await channel.waitForConfirms();
  };
  for (let round = 0; round < 3; round++) await pressFor(SUSTAINED_PRESSURE_MS - 1);
  t.strictSame(events, []);
  await pressFor(SUSTAINED_PRESSURE_MS);
  t.strictSame(events, ['low on memory', 'unblocked']);
});

t.test('the free space under the data directory is held to the setting', async (t) => {
  const broker = await startBroker({ dataDir: t.testdir(), diskFreeLimit: '8000TB', logLevel: 'silent' });
  const { connection, channel } = await watched(broker.endpoints.amqp);
  channel.sendToQueue('q', BODY);
  t.strictSame(await once(connection, 'blocked'), ['low on disk']);
  await broker.stop();
});

t.test('an in-memory broker blocks before it is full, until it is drained', async (t) => {
  const broker = await startBroker({ inMemoryLimit: '4MiB', logLevel: 'silent' });
  t.teardown(() => broker.stop());
  const [publisher, consumer] = [await watched(broker.endpoints.amqp), await watched(broker.endpoints.amqp)];
  const publishing = (async () => {
    for (let count = 0; count < 80; count++) {
      publisher.channel.sendToQueue('q', Buffer.alloc(64 * 1024));
      await publisher.channel.waitForConfirms();
    }
  })();
  await until(() => publisher.events.length > 0);
  let received = 0;
  await consumer.channel.consume('q', () => received++, { noAck: true });
  await publishing;
  await until(() => received === 80);
  t.strictSame(publisher.events, ['low on disk', 'unblocked']);
});
