import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import t, { type Test } from 'tap';
import { CONNECT, outcomeOf, RawClient } from '../../compat-tests/native/test-support/raw-client.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { parseSettings, SETTINGS } from '../../src/config/settings.ts';
import { openCore } from '../../src/open-core.ts';
import { StorageError } from '../../storage/errors.ts';
import { Teardown } from '../../storage/teardown.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { nativeProtocol } from './index.ts';
import { KEEP_ALIVE_MS, MAX_PENDING_COMMANDS } from './limits.ts';
import { SNAPSHOT_DELAY_MS } from './producers/sequence-table.ts';

/** The handler on an in-memory store, with a clock that the test moves. */
async function startHandler(t: Test) {
  const [teardown, logger, clock] = [new Teardown(), recordingLogger(), new ManualClock()];
  const { view } = await openCore(parseSettings(SETTINGS, {}), logger, teardown);
  const running = await nativeProtocol({ autoCreateTopics: true }).start({ ...view, livenessClock: clock });
  const sockets: Socket[] = [];
  const remote = { host: '127.0.0.1', port: 0 };
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.push(socket.on('error', () => {}));
    running.accept({ socket, remote, isLoopback: true, logger, advertisedAddress: () => remote });
  });
  await once(server.listen(0, remote.host), 'listening');
  t.teardown(async () => {
    await running.stop();
    for (const socket of sockets) socket.destroy();
    server.close();
    await teardown.run();
  });
  const url = `pulsar://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const topic = await view.topics.create({ name: 'x' });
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

t.test('a user who is no administrator is refused', async (t) => {
  const { url, view } = await startHandler(t);
  await view.users.put({ name: 'app', password: view.users.get('guest').password, tags: [] });
  const raw = await RawClient.open(t, url);
  const answer = await raw.ask({ ...CONNECT, authMethodName: 'basic', authData: Buffer.from('app:guest') });
  t.match(outcomeOf(answer), /^AuthorizationError/);
});
