import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import t, { type Test } from 'tap';
import { Operations } from '../../broker/operations/operations.ts';
import { LocalPeers } from '../../broker/peers.ts';
import { outcomeOf, RawClient } from '../../compat-tests/native/test-support/raw-client.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { Client, codecs } from '../../src/client/index.ts';
import { parseSettings, SETTINGS } from '../../src/config/settings.ts';
import { openCore } from '../../src/startup/open-core.ts';
import { StorageError } from '../../storage/errors.ts';
import { Teardown } from '../../storage/teardown.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { nativeProtocol } from './index.ts';
import { KEEP_ALIVE_MS, MAX_CHUNK_BYTES, MAX_OUTPUT_BYTES, MAX_PENDING_COMMANDS } from './limits.ts';
import { SNAPSHOT_DELAY_MS } from './producers/sequence-table.ts';

/** The handler on an in-memory store, with a clock that the test moves. A `survivor` is the store of an earlier one. */
async function startHandler(t: Test, survivor?) {
  const [teardown, logger, clock] = [new Teardown(), recordingLogger(), new ManualClock()];
  const alarms = { raised: new Set(), notedBytes: 0, noteIncoming: (bytes) => (alarms.notedBytes += bytes) };
  const view = survivor ?? { ...(await openCore(parseSettings(SETTINGS, {}), logger, teardown)).view, alarms };
  const running = await nativeProtocol({ autoCreateTopics: true, deduplication: true }).start({
    ...view,
    operations: new Operations({ peers: new LocalPeers() }),
    livenessClock: clock,
  });
  const sockets: Socket[] = [];
  const remote = { host: '127.0.0.1', port: 0 };
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.push(socket.on('error', () => {}));
    const advertisedAddress = () => ({ ...remote, port: socket.localPort });
    running.accept({ socket, remote, isLoopback: true, logger, advertisedAddress });
  });
  await once(server.listen(0, remote.host), 'listening');
  t.teardown(async () => {
    await running.stop();
    for (const socket of sockets) socket.destroy();
    server.close();
    await teardown.run();
  });
  const url = `pulsar://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const topic = view.topics.get('x') ?? (await view.topics.create({ name: 'x' }));
  const log = await view.topics.log(topic, 0);
  const storedState = async () => {
    const state = await view.stateLog('native-producers', view.ownership.bundleOf(`${topic.id}-0`));
    return Array.from(state.entries(), ([, value]) => JSON.parse(value.toString()));
  };
  return { url, view, clock, sockets, running, topic, log, append: log.append.bind(log), storedState };
}

t.test('a silent client is pinged, and dropped unless it answers', async (t) => {
  const { url, clock, sockets } = await startHandler(t);
  const [alive, dead, mute] = [
    await RawClient.connect(t, url),
    await RawClient.connect(t, url),
    await RawClient.open(t, url),
  ];
  await eventually(() => sockets.length === 3, 'the connections');
  clock.advance(2 * KEEP_ALIVE_MS);
  t.equal((await mute.socket.closed()).length, 0);
  t.strictSame([await alive.next(), await dead.next()], [{ type: 'ping' }, { type: 'ping' }]);
  alive.write({ type: 'pong' });
  await alive.ask({ type: 'ping' });
  clock.advance(KEEP_ALIVE_MS);
  await dead.socket.closed();
  t.strictSame(await alive.ask({ type: 'ping' }), { type: 'pong' });
});

t.test('reading pauses while the store is behind, and a stop answers what was taken', async (t) => {
  const { url, log, append, sockets, running } = await startHandler(t);
  const raw = await RawClient.connect(t, url);
  await raw.produce('x');
  const held: (() => void)[] = [];
  log.append = (batch) => new Promise((resolve) => held.push(() => resolve(append(batch))));
  for (let id = 0; id < MAX_PENDING_COMMANDS + 50; id++) raw.send(id, 'm');
  await eventually(() => held.length === MAX_PENDING_COMMANDS && sockets[0].isPaused(), 'the pause');
  const stopped = running.stop();
  for (const release of held) release();
  await stopped;
  const answers = [];
  while (answers.length < MAX_PENDING_COMMANDS) answers.push(await raw.next());
  t.ok(answers.every(({ type, sequenceId }, index) => type === 'sendReceipt' && sequenceId === BigInt(index)));
  t.equal(log.endOffset, MAX_PENDING_COMMANDS);
});

t.test('reading pauses while a client leaves its answers unread, and none is lost', async (t) => {
  const { url, sockets } = await startHandler(t);
  const raw = await RawClient.connect(t, url);
  const data = Buffer.alloc(250 * 1024);
  await raw.produce('x', { schema: { name: 'x', kind: 1, data } });
  const [socket] = sockets;
  // Nothing leaves a corked socket, as if the client's buffers were full.
  socket.cork();
  let asked = 0n;
  for (; !socket.isPaused() && asked < 100n; asked++) {
    const before = socket.writableLength;
    raw.write({ type: 'getSchema', requestId: asked, topic: 'x' });
    await eventually(() => socket.writableLength > before || socket.isPaused(), 'an answer');
  }
  t.ok(socket.isPaused());
  t.ok(socket.writableLength >= MAX_OUTPUT_BYTES && socket.writableLength < MAX_OUTPUT_BYTES + 2 * data.length);
  socket.uncork();
  const answered = [];
  while (answered.length < asked) answered.push((await raw.next()).requestId);
  t.ok(answered.every((requestId, index) => requestId === BigInt(index)));
});

t.test('the disk alarm holds producers back, while consumers on their connection go on', async (t) => {
  const { url, view, log } = await startHandler(t);
  await using client = new Client(url);
  const options = { topic: 'x', codec: codecs.text };
  const consumer = await client.subscribe({ ...options, subscription: 's' });
  const producer = await client.createProducer(options);
  await producer.send('before');
  t.ok(view.alarms.notedBytes > 0, 'the monitor is told of what comes in');

  view.alarms.raised.add('disk');
  const held = Promise.all([producer.send('first'), producer.send('second')]);
  await t.rejects(client.createProducer(options), { code: 'ProducerBlockedQuotaExceededError' });
  t.ok(await consumer.ack(await consumer.receive()));
  t.equal(log.endOffset, 1);
  view.alarms.raised.clear();
  t.match(await held, [{ offset: 1 }, { offset: 2 }]);
});

t.test('a chunk that would fit no frame on its way out is refused', async (t) => {
  const { url } = await startHandler(t);
  const raw = await RawClient.connect(t, url);
  await raw.produce('x');
  raw.send(0, Buffer.alloc(MAX_CHUNK_BYTES), { uuid: 'u', chunkId: 0, numChunks: 2, totalChunkedSize: 2 ** 23 });
  t.match(outcomeOf(await raw.next()), /^NotAllowedError: a chunk has at most/);
});

t.test('a message whose append failed is not taken for a repeat, even if the next was stored', async (t) => {
  const { url, log, append } = await startHandler(t);
  const raw = await RawClient.connect(t, url);
  await raw.produce('x');
  raw.send(0, 'stored');
  await raw.next();
  let fail: ((error: Error) => void) | undefined;
  log.append = (batch) => {
    if (fail) return append(batch).finally(() => fail(new StorageError('FULL', 'no room')));
    return new Promise((_, reject) => {
      fail = reject;
    });
  };
  raw.send(1, 'failed');
  raw.send(2, 'stored out of turn');
  const answers = [await raw.next(), await raw.next(), await raw.next()];
  t.strictSame(answers.map(outcomeOf), ['PersistenceError: no room', 'sendReceipt', 'closeProducer']);
  t.has(await raw.produce('x'), { lastSequenceId: 0n });
});

t.test('after a crash, sequence ids that no snapshot has are found in the log', async (t) => {
  const { url, view, log, storedState } = await startHandler(t);
  const before = await RawClient.connect(t, url);
  await before.produce('x');
  before.send(41, 'stored');
  await before.next();
  t.strictSame(await storedState(), [{ scanFrom: 0, producers: [] }]);
  // The first handler is not stopped, so it saves nothing more.
  const after = await RawClient.connect(t, (await startHandler(t, view)).url);
  t.has(await after.produce('x'), { lastSequenceId: 41n });
  after.send(41, 'stored');
  t.has(await after.next(), { type: 'sendReceipt', messageId: { entryId: -1 } });
  t.equal(log.endOffset, 1);
});

t.test('sequence ids are stored as the log grows, and they and schemas go with their topic', async (t) => {
  const { url, view, clock, topic, storedState } = await startHandler(t);
  const raw = await RawClient.connect(t, url);
  await raw.produce('x', { schema: { name: 'x', kind: 1, data: Buffer.of() } });
  raw.send(7, 'm');
  await raw.next();
  clock.advance(SNAPSHOT_DELAY_MS);
  await eventually(async () => (await storedState())[0].scanFrom === 1, 'a snapshot');
  t.match(await storedState(), [{ producers: [['p', '7']] }]);
  t.equal((await view.metadata.list('native/schemas')).length, 1);

  await view.topics.delete(topic);
  t.equal(outcomeOf(await raw.next()), 'closeProducer');
  const leftOver = async () => [
    ...(await storedState()),
    ...(await view.metadata.list('native/schemas')),
    ...(await view.metadata.list(`native/schemas/${topic.id}`)),
  ];
  await eventually(async () => (await leftOver()).length === 0, 'the removal');
});
