import { once } from 'node:events';
import { createServer } from 'node:net';
import t from 'tap';
import { createAccess } from '../../../broker/access.ts';
import { AclStore } from '../../../broker/acls/acl-store.ts';
import { ArrivalBudget } from '../../../broker/arrival-budget.ts';
import { MemoryBudget } from '../../../broker/memory-budget.ts';
import { NO_PASSWORD } from '../../../broker/users/passwords.ts';
import { UserStore } from '../../../broker/users/user-store.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { MemoryMetadataStore } from '../../../storage/metadata/memory/memory-metadata-store.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import {
  IDLE_TIMEOUT_MS,
  LOGIN_TIMEOUT_MS,
  MAX_IN_FLIGHT_BYTES,
  MAX_IN_FLIGHT_REQUESTS,
  MAX_REQUEST_BYTES,
  MAX_UNSENT_BYTES,
} from '../limits.ts';
import { defineHandler } from '../request-handler.ts';
import { RawClient } from '../test-support/raw-client.ts';
import { defineApi, int32, records } from '../wire/schema.ts';
import { Connection } from './connection.ts';
import { Router } from './router.ts';

const MIB = 2 ** 20;
const fields = { id: int32('0+'), data: records('0+') };
const [Write, Read, Inflate] = ['Write', 'Read', 'Inflate'].map((name, key) =>
  defineApi({ name, key, versions: '0', request: fields, response: fields }),
);

/** A server whose Write and Read requests stay unfinished in `started` until the test finishes them. */
async function serve(t, { isLoopback = true, certifiedName = undefined } = {}) {
  const started = [];
  const park = ({ id }, context) =>
    new Promise((resolve, reject) => started.push({ id, context, finish: () => resolve({ id }), reject }));
  const router = new Router([
    defineHandler(Write, park, { pipelined: true }),
    defineHandler(Read, park),
    defineHandler(Inflate, ({ id }) => ({ id, data: Buffer.alloc(MIB) })),
  ]);
  const metadata = new MemoryMetadataStore();
  const users = await UserStore.open(metadata);
  await users.put({ name: 'ann', password: NO_PASSWORD, tags: [] });
  const access = createAccess(users, await AclStore.open(metadata), { allowAnonymous: false });
  const broker = {
    livenessClock: new ManualClock(),
    access,
    backpressure: new MemoryBudget(800),
    arrivals: new ArrivalBudget(2 ** 30),
  };
  const logger = recordingLogger();
  const accepted = [];
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => {});
    const entry = { socket, isDone: false };
    entry.connection = new Connection({ socket, isLoopback, certifiedName, logger }, broker, router, () => {
      entry.isDone = true;
    });
    accepted.push(entry);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    for (const { socket } of accepted) socket.destroy();
    server.close();
  });
  const connect = async () => {
    const count = accepted.length;
    const client = await RawClient.connect(`127.0.0.1:${server.address().port}`, 'tester');
    const peer = await eventually(() => accepted[count], 'the connection');
    const arrived = () => eventually(() => peer.socket.bytesRead === client.socket.bytesWritten, 'the requests');
    return { client, peer, arrived };
  };
  const startedCount = (count) => eventually(() => started.length === count, `${count} started requests`);
  return { ...broker, ...(await connect()), connect, started, startedCount, lines: logger.lines };
}

t.test(
  'writes overlap once each lets the next start, a read waits for them all, and responses keep their order',
  async (t) => {
    const { client, peer, arrived, started, startedCount } = await serve(t);
    const responses = [Write, Write, Read, Write].map((api, id) => client.send(api, 0, { id }));
    await arrived();
    t.equal(started.length, 1);
    started[0].context.startNext();
    started[1].context.startNext();
    t.equal(started.length, 2);
    const writes = t.capture(peer.socket, 'write', peer.socket.write);
    started[1].finish();
    await new Promise(setImmediate);
    t.equal(started.length, 2);
    started[0].finish();
    await Promise.all(responses.slice(0, 2));
    t.equal(writes().length, 1, 'both responses left in one write');
    t.equal(started.length, 3);
    started[2].finish();
    await startedCount(4);
    started[3].finish();
    t.same(
      (await Promise.all(responses)).map(({ id }) => id),
      [0, 1, 2, 3],
    );
  },
);

t.test('requests in flight are bounded by count and by bytes', async (t) => {
  for (const [limit, data] of [
    [MAX_IN_FLIGHT_REQUESTS, Buffer.alloc(0)],
    [MAX_IN_FLIGHT_BYTES / MIB, Buffer.alloc(MIB)],
  ]) {
    const { client, arrived, started, startedCount } = await serve(t);
    for (let id = 0; id <= limit; id++) client.sendOneWay(Write, 0, { id, data });
    for (let id = 0; id < limit; id++)
      (started[id] ?? (await eventually(() => started[id], 'a request'))).context.startNext();
    await arrived();
    t.equal(started.length, limit);
    started[0].finish();
    await t.resolves(startedCount(limit + 1));
  }
});

t.test('backpressure holds back writes and pauses the socket, but not reads on other connections', async (t) => {
  const { client, peer, connect, backpressure, started, startedCount } = await serve(t);
  backpressure.reserve(100);
  const responses = [1, 2, 3].map((id) => client.send(Write, 0, { id, data: Buffer.alloc(MIB) }));
  await eventually(() => peer.socket.isPaused(), 'the pause');
  (await connect()).client.sendOneWay(Read, 0, { id: 0 });
  await startedCount(1);
  backpressure.release(100);
  for (let id = 1; id <= 3; id++) (await eventually(() => started[id], 'a write')).finish();
  await Promise.all(responses);
  t.same(
    started.map(({ id }) => id),
    [0, 1, 2, 3],
  );
});

t.test('a client that does not read has only so much waiting for it', async (t) => {
  const { client, peer, arrived } = await serve(t);
  client.socket.pause();
  const responses = Array.from({ length: 40 }, (_, id) => client.send(Inflate, 0, { id }));
  await arrived();
  await eventually(() => peer.socket.writableLength > 0, 'the output to back up');
  t.ok(peer.socket.writableLength < MAX_UNSENT_BYTES + 2 * MIB);
  client.socket.resume();
  t.equal((await Promise.all(responses)).length, 40);
});

t.test('a bad frame ends its connection alone, with one line, after the earlier responses', async (t) => {
  const { client: bystander, connect, lines } = await serve(t);
  const cases = [
    [(MAX_REQUEST_BYTES + 1).toString(16).padStart(8, '0'), /size is 104857601 bytes/],
    ['ffffffff', /size is -1 bytes/],
    ['00000002 0001', /needs 2 bytes/],
    ['0000000a 0063 0000 00000001 ffff', /API key 99 /],
    ['0000000a 0001 0007 00000001 ffff', /Read v7 is outside/],
    ['00000012 0001 0000 00000001 ffff 00000001 7fffffff', /Read v0 is malformed/],
    ['00000012 0001', /middle of a frame/, 'leave'],
  ];
  for (const [hex, cause, leave] of cases) {
    const { client, peer } = await connect();
    const earlier = client.send(Inflate, 0, { id: 1 });
    client.socket.write(Buffer.from(hex.replaceAll(' ', ''), 'hex'));
    t.has(await earlier, { id: 1 });
    if (leave) client.socket.end();
    await eventually(() => peer.isDone, 'the end of the connection');
    t.equal(lines.length, 1);
    t.match(lines.pop(), { level: 'warn', fields: { clientId: 'tester', cause } });
  }
  t.has(await bystander.send(Inflate, 0, { id: 2 }), { id: 2 });
});

t.test('after a handler fails, no later response is sent in its place', async (t) => {
  const { client, arrived, started, lines } = await serve(t);
  const responses = Promise.allSettled([0, 1].map((id) => client.send(Write, 0, { id })));
  await arrived();
  started[0].context.startNext();
  started[0].reject(new Error('a bug'));
  started[1].finish();
  t.same(
    (await responses).map(({ reason }) => reason.message),
    ['the connection closed', 'the connection closed'],
  );
  t.match(lines, [{ level: 'error', fields: { api: 'Write', err: { message: 'a bug' } } }]);
});

t.test('a parked request learns that its client has left, and only writes are served after it', async (t) => {
  const { client, peer, arrived, started, startedCount, livenessClock } = await serve(t);
  for (const [id, api] of [Read, Read, Write].entries()) client.sendOneWay(api, 0, { id });
  await arrived();
  started[0].context.onClose(started[0].finish);
  await client.close();
  await startedCount(2);
  t.equal(started[1].id, 2);
  started[1].context.onClose(started[1].finish);
  await eventually(() => peer.isDone, 'the end of the connection');
  t.equal(livenessClock.pendingTimers, 0);
});

t.test('a connection is closed when idle, but not while it has traffic or a request under way', async (t) => {
  const { client, peer, started, startedCount, livenessClock } = await serve(t);
  const response = client.send(Read, 0, { id: 0 });
  await startedCount(1);
  livenessClock.advance(2.5 * IDLE_TIMEOUT_MS);
  started[0].finish();
  await response;
  livenessClock.advance(IDLE_TIMEOUT_MS - 1);
  t.notOk(peer.socket.destroyed);
  livenessClock.advance(1);
  await t.resolves(client.closed);
});

t.test('stopping answers the write under way and starts no other', async (t) => {
  const { client, peer, arrived, started, livenessClock } = await serve(t);
  const responses = Promise.allSettled([0, 1].map((id) => client.send(Write, 0, { id })));
  await arrived();
  const stopped = peer.connection.stop();
  started[0].finish();
  await stopped;
  t.same(
    (await responses).map(({ status }) => status),
    ['fulfilled', 'rejected'],
  );
  t.equal(started.length, 1);
  t.equal(livenessClock.pendingTimers, 0);
});

t.test('a client that access refuses is served nothing', async (t) => {
  const { client, lines } = await serve(t, { isLoopback: false });
  await t.rejects(client.send(Inflate, 0, { id: 0 }));
  t.match(lines, [{ level: 'warn', fields: { cause: /anonymous/ } }]);
});

t.test('a client that must log in has a deadline, and no other client has', async (t) => {
  const [barred, admitted] = [await serve(t, { isLoopback: false }), await serve(t)];
  for (const { livenessClock } of [barred, admitted]) await livenessClock.advance(LOGIN_TIMEOUT_MS);
  await barred.client.closed;
  t.match(barred.lines, [{ level: 'warn', fields: { cause: /did not log in within/ } }]);
  t.has(await admitted.client.send(Inflate, 0, { id: 1 }), { id: 1 });
});

t.test('a certificate logs in the user that it names, if there is one', async (t) => {
  const { client, peer, started, startedCount } = await serve(t, { isLoopback: false, certifiedName: 'ann' });
  client.sendOneWay(Read, 0, { id: 0 });
  await startedCount(1);
  t.equal(started[0].context.principal.name, 'ann');
  peer.connection.closeIfUser('ann');
  started[0].finish();
  await client.closed;
  const stranger = await serve(t, { isLoopback: false, certifiedName: 'nobody' });
  await t.rejects(stranger.client.send(Inflate, 0, { id: 0 }));
});

t.test('a client that is still sending at a stop gets its last answer', async (t) => {
  const { client, peer, arrived } = await serve(t);
  client.socket.pause();
  const response = client.send(Inflate, 0, { id: 7 });
  await arrived();
  await peer.connection.stop();
  await new Promise((resolve) => setImmediate(resolve));
  // Had the broker closed its socket, the first of these would draw a reset and the second would fail.
  for (let sent = 0; sent < 2; sent++) await new Promise((resolve) => client.socket.write('more', resolve));
  client.socket.resume();
  t.has(await response, { id: 7 });
});
