import { once } from 'node:events';
import { createServer } from 'node:net';
import t from 'tap';
import { Frames } from '../frames.ts';
import { recordingLogger } from '../test-support/recording-logger.ts';
import { connectZooKeeper } from './client.ts';
import { MAX_REPLY_BYTES } from './connection.ts';

const [CREATE, GET, SYNC, CLOSE] = [1, 4, 9, -11];
const NO_NODE = -101;
const TIMEOUT_MS = 1000;
const UNREACHABLE = { code: 'UNREACHABLE' };

const ints = (...values) => Buffer.from(Int32Array.from(values).buffer).swap32();
const frameOf = (...values) => ints(values.length * 4, ...values);

/** Grants sessions and holds no nodes. `answer` may return other bytes, or nothing to stay silent. */
async function scriptedServer(t, shared = { sessions: 0, log: [] }) {
  const script = { ...shared, grantedMs: TIMEOUT_MS, answer: (_type, reply, _socket) => reply, isFrozen: false };
  const sockets = new Set();
  const server = createServer((socket) => {
    const frames = new Frames(MAX_REPLY_BYTES);
    let session = 0;
    sockets.add(socket.on('error', () => {}));
    socket.on('data', (chunk) => {
      for (const frame of frames.push(chunk)) {
        if (script.isFrozen) return;
        if (session === 0) {
          const known = frame.readInt32BE(20);
          session = known || ++script.sessions;
          script.log.push(`${known ? 'resume' : 'open'} ${session}`);
          socket.write(frameOf(0, script.grantedMs, 0, session, 16, 0, 0, 0, 0));
          continue;
        }
        const type = frame.readInt32BE(4);
        if (type === CLOSE) script.log.push(`close ${session}`);
        const reply = script.answer(type, frameOf(frame.readInt32BE(), 0, 1, type === GET ? NO_NODE : 0), socket);
        if (reply) socket.write(reply);
      }
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return Object.assign(script, { address: `127.0.0.1:${server.address().port}` });
}

async function connect(t, hosts, sessionTimeoutMs = TIMEOUT_MS) {
  const client = await connectZooKeeper({ hosts, sessionTimeoutMs, logger: recordingLogger() });
  t.teardown(() => client.close());
  return client;
}

/** A server whose sessions are too long to lapse by accident. */
async function patientServer(t) {
  return Object.assign(await scriptedServer(t), { grantedMs: 60_000 });
}

t.test('close ends the session and leaves no timer', async (t) => {
  const server = await patientServer(t);
  const timers = () => process.getActiveResourcesInfo().filter((name) => name === 'Timeout').length;
  const before = timers();
  const client = await connect(t, server.address, 60_000);
  await client.close();
  t.equal(timers(), before);
  t.strictSame(server.log, ['open 1', 'close 1']);
  await t.rejects(client.get('/a'), { ...UNREACHABLE, message: /closed/ });
});

t.test('the start names what is wrong with the hosts', async (t) => {
  for (const hosts of ['', 'a,', 'a:0', 'a:65536', 'a:2181/chroot']) await t.rejects(connect(t, hosts), RangeError);
  const server = Object.assign(await scriptedServer(t), { isFrozen: true });
  const message = new RegExp(`no ZooKeeper server of ${server.address} gave a session within 200 ms`);
  await t.rejects(connect(t, server.address, 200), { ...UNREACHABLE, message });
});

t.test('after a spoilt reply a read is sent again, and a write is not', async (t) => {
  const server = await patientServer(t);
  const client = await connect(t, server.address, 60_000);
  const spoilers = [
    (reply, socket) => void socket.end(reply.subarray(0, 9)),
    () => ints(MAX_REPLY_BYTES + 1),
    () => frameOf(12_345, 0, 1, 0),
    () => frameOf(1),
  ];
  let writes = 0;
  server.answer = (type, reply, socket) => {
    if (type === CREATE) writes++;
    if (type === CREATE) return void socket.destroy();
    return type === GET && spoilers.length > 0 ? spoilers.pop()(reply, socket) : reply;
  };
  t.equal(await client.get('/a'), undefined);
  await t.rejects(client.create('/a', Buffer.alloc(0)), UNREACHABLE);
  await client.sync();
  t.equal(writes, 1);
  t.strictSame(server.log, ['open 1', ...Array(5).fill('resume 1')]);
});

t.test('the session moves on from a frozen server', async (t) => {
  const log = [];
  const servers = [await scriptedServer(t, { sessions: 0, log }), await scriptedServer(t, { sessions: 0, log })];
  for (const server of servers) server.grantedMs = 3000;
  const client = await connect(t, servers.map(({ address }) => address).join(), 3000);
  servers.find(({ sessions }) => sessions === 1).isFrozen = true;
  t.equal(await client.get('/a'), undefined);
  t.strictSame(log, ['open 1', 'resume 1']);
});

t.test('a pause past the granted timeout ends the lease before any timer runs', async (t) => {
  const server = await scriptedServer(t);
  const client = await connect(t, server.address, 60_000);
  const { session } = client;
  t.equal(session.isLive, true);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, TIMEOUT_MS);
  t.equal(session.isLive, false);
  await client.sync();
  t.strictSame(server.log, ['open 1', 'resume 1', 'close 1', 'open 2']);
  t.equal(session.isLive, false);
});

t.test('reads alone do not renew the lease, as a follower answers them without its leader', async (t) => {
  const server = await scriptedServer(t);
  const client = await connect(t, server.address);
  const { session } = client;
  server.answer = (type, reply) => (type === SYNC ? undefined : reply);
  const giveUpAtMs = performance.now() + 5 * TIMEOUT_MS;
  while (session.isLive && performance.now() < giveUpAtMs) await client.get('/a').catch(() => {});
  t.equal(session.isLive, false);
});

t.test('frames are the same however the stream is cut', async (t) => {
  const stream = Buffer.concat([frameOf(1, 2), frameOf(), frameOf(3)]);
  for (let size = 1; size <= stream.length; size++) {
    const [frames, seen] = [new Frames(MAX_REPLY_BYTES), []];
    for (let at = 0; at < stream.length; at += size) seen.push(...frames.push(stream.subarray(at, at + size)));
    t.strictSame(seen, [ints(1, 2), ints(), ints(3)]);
  }
});
