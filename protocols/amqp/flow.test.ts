import { once } from 'node:events';
import { createConnection } from 'node:net';
import t from 'tap';
import { DELIVERY_OUTPUT_BYTES, HANDSHAKE_TIMEOUT_MS } from './limits.ts';
import { connect, startHandler, until } from './test-support/harness.ts';

const BODY = Buffer.from('body');

t.test('a confirm waits for every routed queue, and a failed append is a nack for its messages alone', async (t) => {
  const { url, store } = await startHandler(t);
  const { channel } = await connect(url);
  for (const queue of ['a', 'b']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'amq.fanout', '');
  }
  const appends: { resolve: () => void; reject: (error: Error) => void }[] = [];
  store.beforeAppend = () => new Promise((resolve, reject) => appends.push({ resolve, reject }));
  const outcomes: string[] = [];
  const note = (error: unknown) => outcomes.push(error ? 'nack' : 'ack');
  channel.publish('amq.fanout', '', BODY, {}, note);
  channel.publish('', 'nowhere', BODY, {}, note);
  await until(() => appends.length === 2);
  appends[0]?.resolve();
  await channel.checkExchange('amq.fanout');
  t.strictSame(outcomes, []);
  appends[1]?.reject(new Error('disk on fire'));
  await until(() => outcomes.length === 2);
  t.strictSame(outcomes, ['nack', 'ack']);
});

t.test('without confirms, a failed append closes the connection', async (t) => {
  const { url, store, logger } = await startHandler(t);
  const { connection } = await connect(url);
  const channel = await connection.createChannel();
  await channel.assertQueue('q');
  store.beforeAppend = () => Promise.reject(new Error('disk on fire'));
  channel.sendToQueue('q', BODY);
  t.match(await new Promise((resolve) => connection.once('close', resolve)), { code: 541 });
  t.match(logger.lines.find(({ level }) => level === 'error')?.fields.err, { message: 'disk on fire' });
});

t.test("only persistent messages wait for the broker's durability", async (t) => {
  const { url, store } = await startHandler(t);
  const { channel } = await connect(url);
  await channel.assertQueue('q');
  const asked: unknown[] = [];
  store.beforeAppend = async (_batch, durability) => void asked.push(durability);
  for (const persistent of [true, false]) {
    channel.sendToQueue('q', BODY, { persistent });
    await channel.waitForConfirms();
  }
  t.strictSame(asked, [undefined, 'os']);
});

t.test('a full store pauses a publisher without costing it its heartbeats', async (t) => {
  const { url, backpressure, sockets, clock } = await startHandler(t);
  const { channel } = await connect(`${url}?heartbeat=60`);
  await channel.assertQueue('q');
  backpressure.isFull = true;
  channel.sendToQueue('q', BODY);
  await until(() => sockets[0]?.isPaused() === true);
  clock.advance(600_000);
  backpressure.makeRoom();
  await channel.waitForConfirms();
  t.equal((await channel.checkQueue('q')).messageCount, 1);

  clock.advance(120_000);
  t.notOk(sockets[0]?.destroyed, 'two silent intervals are allowed');
  clock.advance(60_000);
  t.ok(sockets[0]?.destroyed, 'three are not');
});

t.test('a client that never finishes its handshake is dropped, and a stop leaves no timer', async (t) => {
  const { url, port, sockets, clock, running } = await startHandler(t);
  const idle = createConnection(port, '127.0.0.1').resume();
  await until(() => sockets.length === 1);
  const { channel } = await connect(url);
  clock.advance(HANDSHAKE_TIMEOUT_MS);
  await once(idle, 'close');
  await t.resolves(channel.checkExchange('amq.direct'));
  await running.stop();
  t.equal(clock.pendingTimers, 0);
});

t.test('output to a client that stops reading is bounded, and resumes', async (t) => {
  const { url, sockets } = await startHandler(t);
  const [reader, writer] = [await connect(url), await connect(url)];
  const [count, body] = [400, Buffer.alloc(100_000)];
  let received = 0;
  await reader.channel.assertQueue('q');
  await reader.channel.consume('q', () => received++, { noAck: true });
  // Holding the writes back in the broker's socket is what a full TCP window does.
  sockets[0]?.cork();
  for (let index = 0; index < count; index++) writer.channel.sendToQueue('q', body);
  await writer.channel.waitForConfirms();
  t.ok((await writer.channel.checkQueue('q')).messageCount > count - 20);
  t.ok((sockets[0]?.writableLength ?? 0) < DELIVERY_OUTPUT_BYTES + 2 * body.length);
  sockets[0]?.uncork();
  await until(() => received === count);
});

t.test('an argument that has no effect is named in one warning', async (t) => {
  const { url, logger } = await startHandler(t);
  const { channel } = await connect(url);
  for (const name of ['a', 'b']) {
    await channel.assertQueue(name, { arguments: { 'x-queue-mode': 'lazy', 'x-message-ttl': 5, mine: 1 } });
  }
  const warned = logger.lines.filter(({ level }) => level === 'warn').map(({ fields }) => fields.feature);
  t.strictSame(warned, ['x-queue-mode']);
});

t.test('a per-consumer prefetch lifts an earlier global one', async (t) => {
  const { channel } = await connect((await startHandler(t)).url);
  await channel.assertQueue('q');
  for (let index = 0; index < 10; index++) channel.sendToQueue('q', BODY);
  await channel.prefetch(2, true);
  await channel.prefetch(5, false);
  await channel.consume('q', () => {});
  t.equal((await channel.checkQueue('q')).messageCount, 5);
});

t.test('two busy queues share a global prefetch of one', async (t) => {
  const { channel } = await connect((await startHandler(t)).url);
  const received: string[] = [];
  await channel.prefetch(1, true);
  for (const queue of ['a', 'b']) {
    await channel.assertQueue(queue);
    await channel.consume(queue, (message) => {
      received.push(queue);
      if (message) channel.ack(message);
    });
  }
  for (let index = 0; index < 20; index++) for (const queue of ['a', 'b']) channel.sendToQueue(queue, BODY);
  await until(() => received.length === 40);
  t.strictSame(new Set(received.slice(0, 10)), new Set(['a', 'b']));
});
