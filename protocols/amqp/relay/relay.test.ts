import { connect as connectSocket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import t from 'tap';
import { hashPassword } from '../../../broker/users/passwords.ts';
import { api, connectTo, depthOf, send, startCluster, take } from '../test-support/cluster-rig.ts';
import { until } from '../test-support/harness.ts';
import { FrameReader } from '../wire/frame-reader.ts';
import { FrameWriter } from '../wire/frame-writer.ts';
import { PROTOCOL_HEADER } from '../wire/frames.ts';
import { decodeMethod, encodeMethod } from '../wire/method-codec.ts';

const FORCED = { code: 320 };
const numbers = (count: number): string[] => Array.from({ length: count }, (_, index) => `${index}`);

t.test('a client of another broker is served like any other', async (t) => {
  const { owner, other } = await startCluster(t);
  const [direct, relayed] = [await connectTo(owner), await connectTo(other)];
  await relayed.channel.assertQueue('q');

  await t.test('messages of any size pass both ways', async (t) => {
    const bodies = ['', 'small', 'x'.repeat(3_000_000), ...numbers(200)];
    t.notOk((await Promise.all(bodies.map((body) => send(relayed, 'q', body)))).includes(false));
    t.equal(await depthOf(direct, 'q'), bodies.length);
    t.ok((await take(relayed, 'q')).join() === bodies.join());
  });

  await t.test('the owner knows its address and properties, and can close it', async (t) => {
    const { connection, closed } = await connectTo(other);
    const { localPort, remotePort } = connection.connection.stream;
    const name = `127.0.0.1:${localPort} -> 127.0.0.1:${remotePort}`;
    const path = `/connections/${encodeURIComponent(name)}`;
    const expected = {
      user: 'guest',
      peer_port: localPort,
      frame_max: 131072,
      client_properties: { product: 'amqplib' },
    };
    t.match(await (await api(owner, 'GET', path)).json(), expected);
    await api(owner, 'DELETE', path);
    t.match(await closed, FORCED);
  });

  await t.test('its user needs permissions, and can be deleted', async (t) => {
    const { users } = other.view;
    await users.put({ name: 'ann', password: hashPassword('secret'), tags: [] });
    await t.rejects(connectTo(other, '', 'ann:wrong'), /403/);
    await t.rejects(connectTo(other, '', 'ann:secret'), /ConnectionClose/);
    await users.putPermission({ user: 'ann', virtualHost: '/', configure: '^ann', write: '', read: '' });
    const { channel, closed } = await connectTo(other, '', 'ann:secret');
    await t.rejects(channel.assertQueue('bob'), /refused for user 'ann'/);
    await users.delete('ann');
    t.match(await closed, { ...FORCED, message: /user 'ann' is deleted/ });
  });

  await t.test('what it sends without waiting for open-ok is kept', async (t) => {
    const frames = new FrameWriter();
    const response = Buffer.from('\0guest\0guest');
    const login = { clientProperties: new Map(), mechanism: 'PLAIN', response, locale: 'en_US' };
    frames.method(0, encodeMethod('connection.start-ok', login));
    frames.method(0, encodeMethod('connection.tune-ok', { channelMax: 9, frameMax: 8192, heartbeat: 0 }));
    frames.method(0, encodeMethod('connection.open', { virtualHost: '/', reserved: '', insist: false }));
    frames.method(1, encodeMethod('channel.open', { reserved: '' }));
    frames.method(0, encodeMethod('connection.close', { replyCode: 200, replyText: '', classId: 0, methodId: 0 }));
    const socket = connectSocket(Number(new URL(other.endpoints.amqp).port), '127.0.0.1');
    socket.write(Buffer.concat([PROTOCOL_HEADER, ...frames.take()]));
    const [reader, answers] = [new FrameReader(), [] as string[]];
    reader.push(Buffer.concat(await socket.toArray()));
    reader.read({ wantsFrames: true, onFrame: (_, __, ...payload) => answers.push(decodeMethod(...payload).name) });
    t.strictSame(answers.slice(2), ['connection.open-ok', 'channel.open-ok', 'connection.close-ok']);
  });

  await t.test('one that does not read leaves the messages in their queue', async (t) => {
    const count = 400;
    await Promise.all(numbers(count).map(() => send(direct, 'q', Buffer.alloc(100_000))));
    const { connection, channel } = await connectTo(other);
    const { stream } = connection.connection;
    const readers = stream.listeners('readable');
    let received = 0;
    await channel.consume('q', () => received++, { noAck: true });
    stream.removeAllListeners('readable').pause();
    let [depth, sameCount] = [-1, 0];
    await until(async () => {
      const now = await depthOf(direct, 'q');
      sameCount = now === depth ? sameCount + 1 : 0;
      depth = now;
      return sameCount === 10;
    });
    t.ok(depth > 0, `${depth} are left`);
    for (const reader of readers) stream.on('readable', reader);
    stream.emit('readable');
    await until(() => received === count);
  });

  await t.test('one that falls silent is dropped with no close frame, and loses its exclusive queue', async (t) => {
    const { connection, channel, closed } = await connectTo(other, '/%2F?heartbeat=1');
    await channel.assertQueue('silent', { exclusive: true });
    connection.connection.heartbeater.clear();
    t.notOk((await closed).code === FORCED.code);
    await until(async () => (await api(owner, 'GET', '/queues/%2F/silent')).status === 404);
  });

  await t.test('one that vanishes loses its exclusive queue', async (t) => {
    const { connection, channel } = await connectTo(other);
    await channel.assertQueue('mine', { exclusive: true });
    connection.connection.stream.destroy(new Error('gone'));
    await until(async () => (await api(owner, 'GET', '/queues/%2F/mine')).status === 404);
    t.pass();
  });
});

for (const stopped of ['owner', 'other'] as const) {
  t.test(`when the ${stopped} broker stops, exactly what is stored has been confirmed`, async (t) => {
    const brokers = await startCluster(t);
    const client = await connectTo(brokers.other);
    await client.channel.assertQueue('q');
    await Promise.all(numbers(10).map((body) => send(client, 'q', body)));
    await take(client, 'q');
    await depthOf(client, 'q');
    const confirmed: string[] = [];
    const publishUntilClosed = async (lane: string): Promise<void> => {
      for (let index = 0; await send(client, 'q', `${lane}.${index}`); index++) confirmed.push(`${lane}.${index}`);
    };
    const publishing = Promise.allSettled(numbers(20).map(publishUntilClosed));
    await until(() => confirmed.length > 40);
    await brokers[stopped].stop();
    t.match(await client.closed, FORCED);
    await publishing;
    t.strictSame((await take(await connectTo(brokers.cluster.members[0]), 'q')).sort(), confirmed.sort());
  });
}

t.test('an owner that is replaced without knowing it loses its relayed clients, and confirms nothing', async (t) => {
  const { owner, other } = await startCluster(t);
  const [direct, relayed] = [await connectTo(owner), await connectTo(other)];
  await relayed.channel.assertQueue('q');
  await send(relayed, 'q', 'before');
  await owner.stores.expire({ isUnaware: true });
  t.match(await relayed.closed, FORCED);
  const again = await connectTo(other);
  await send(again, 'q', 'after');
  t.notOk(await send(direct, 'q', 'to the former owner'));
  t.strictSame(await take(again, 'q'), ['before', 'after']);
});

for (const isUnaware of [true, false]) {
  t.test(`a relaying broker that loses its session${isUnaware ? ' unawares' : ''} holds nothing back`, async (t) => {
    const { owner, other } = await startCluster(t);
    const [direct, relayed] = [await connectTo(owner), await connectTo(other)];
    await relayed.channel.assertQueue('mine', { exclusive: true });
    await relayed.channel.assertQueue('q');
    await send(relayed, 'q', 'held');
    await relayed.channel.get('q');
    await other.stores.expire({ isUnaware });
    t.match(await relayed.closed, FORCED);
    t.strictSame(await take(direct, 'q', 1), ['held']);
    await until(async () => (await api(owner, 'GET', '/queues/%2F/mine')).status === 404);
  });
}

t.test('a client that comes while the bundle has no owner waits for one', async (t) => {
  const { owner, other } = await startCluster(t);
  const first = await connectTo(owner);
  await first.channel.assertQueue('q');
  await send(first, 'q', 'kept');
  const { ownership } = owner.view;
  // A hand-over that is slower than a login.
  ownership.addTenant({ release: () => delay(200) });
  const stopping = owner.stop();
  await until(() => !ownership.owns(ownership.bundleOf('amqp:/')));
  t.strictSame(await take(await connectTo(other), 'q'), ['kept']);
  await stopping;
});

t.test('heartbeats are neither sent nor missed while the virtual host opens', async (t) => {
  const { cluster, owner } = await startCluster(t, 3);
  for (const { stores } of cluster.members) {
    const { list } = stores.metadata;
    // Longer than a silent client is given.
    stores.metadata.list = (parent) => delay(parent.startsWith('amqp/bindings/') ? 3000 : 0).then(() => list(parent));
  }
  await owner.stop();
  await cluster.settled();
  // One on the new owner, and one relayed to it.
  const clients = await Promise.all(cluster.members.map((member) => connectTo(member, '/%2F?heartbeat=1')));
  for (const { channel } of clients) t.ok(await channel.assertQueue('q'));
});
