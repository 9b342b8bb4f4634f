import t from 'tap';
import { DELIVERY_OUTPUT_BYTES, MAX_HELD_INPUT_BYTES, MAX_OUTPUT_BYTES } from './limits.ts';
import { connect, startHandler, until } from './test-support/harness.ts';

const LARGE_BODY = Buffer.alloc(1_000_000);

t.test('gets on many channels of a client that stops reading do not pile up, and all are answered', async (t) => {
  const { url, sockets } = await startHandler(t);
  const [reader, writer] = [await connect(url), await connect(url)];
  const channels = await Promise.all(Array.from({ length: 20 }, () => reader.connection.createChannel()));
  await writer.channel.assertQueue('q');
  for (const _ of channels) writer.channel.sendToQueue('q', LARGE_BODY);
  await writer.channel.waitForConfirms();
  sockets[0]?.cork();
  const answers = Promise.all(channels.map((channel) => channel.get('q')));
  await until(() => (sockets[0]?.writableLength ?? 0) >= DELIVERY_OUTPUT_BYTES);
  t.equal((await writer.channel.checkQueue('q')).messageCount, channels.length - 2);
  sockets[0]?.uncork();
  t.equal((await answers).filter(Boolean).length, channels.length);
});

t.test('a client that is paused because it does not read is dropped, and its messages are requeued', async (t) => {
  const { url, sockets, clock } = await startHandler(t);
  const [frozen, other] = [await connect(`${url}?heartbeat=60`), await connect(`${url}?heartbeat=0`)];
  await frozen.channel.assertQueue('q');
  frozen.channel.sendToQueue('q', Buffer.from('held'));
  await frozen.channel.get('q');
  sockets[0]?.cork();
  for (let bytes = 0; bytes < MAX_OUTPUT_BYTES; bytes += LARGE_BODY.length) {
    frozen.channel.publish('', 'nowhere', LARGE_BODY, { mandatory: true });
  }
  await until(() => sockets[0]?.isPaused() === true);
  clock.advance(120_000);
  t.notOk(sockets[0]?.destroyed);
  clock.advance(60_000);
  t.ok(sockets[0]?.destroyed);
  await until(async () => (await other.channel.checkQueue('q')).messageCount === 1);
});

t.test('publishes that waited behind another command fan out no faster than the store takes them', async (t) => {
  const { url, store } = await startHandler(t);
  const { connection, channel } = await connect(url);
  const [queueCount, messageCount, body] = [40, 20, Buffer.alloc(100_000)];
  for (let index = 0; index < queueCount; index++) {
    await channel.assertQueue(`q${index}`);
    await channel.bindQueue(`q${index}`, 'amq.fanout', '');
  }
  const probe = await connection.createChannel();
  const held: (() => void)[] = [];
  let appendedBytes = 0;
  store.beforeAppend = (batch) => {
    appendedBytes += batch.length;
    return new Promise((resolve) => held.push(resolve));
  };
  channel.sendToQueue('q0', Buffer.from('first'));
  const got = channel.get('q0');
  for (let index = 0; index < messageCount; index++) channel.publish('amq.fanout', '', body);
  // amqplib's channels take turns frame by frame, so after this many round trips the publishes have arrived.
  for (let index = 0; index < 4 * messageCount; index++) await probe.checkExchange('amq.fanout');
  held.shift()?.();
  await got;
  await until(() => held.length >= queueCount);
  t.ok(appendedBytes < MAX_HELD_INPUT_BYTES + 2 * queueCount * body.length, `${appendedBytes} bytes`);
  store.beforeAppend = async () => {};
  for (const release of held) release();
  await channel.waitForConfirms();
  t.equal((await channel.checkQueue('q1')).messageCount, messageCount);
});

t.test('a channel that never acknowledges cannot hold messages without limit', async (t) => {
  const limit = 100;
  const { url, logger } = await startHandler(t, { maxUnacknowledged: limit });
  const { connection, channel: observer } = await connect(url);
  const channel = (await connection.createChannel()).on('error', () => {});
  await channel.assertQueue('q');
  let [received, last] = [0, undefined];
  await channel.consume('q', (message) => {
    received++;
    last = message;
  });
  const body = Buffer.alloc(0);
  for (let index = 0; index < limit + 5; index++) channel.sendToQueue('q', body);
  await until(() => received >= limit);
  t.equal((await channel.checkQueue('q')).messageCount, 5);
  channel.ack(last);
  await until(() => received > limit);
  t.equal((await channel.checkQueue('q')).messageCount, 4);
  t.equal(logger.lines.filter(({ fields }) => fields.limit === limit).length, 1, 'one warning');
  await t.rejects(channel.get('q'), /406.*unacknowledged/);
  t.equal((await observer.checkQueue('q')).messageCount, limit + 4);
});
