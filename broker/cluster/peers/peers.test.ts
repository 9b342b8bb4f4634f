import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { monotonicClock } from '../../../storage/clock.ts';
import { StorageError } from '../../../storage/errors.ts';
import { dial } from './peer-link.ts';

async function start(t) {
  const cluster = await InProcessCluster.start(3);
  t.teardown(() => cluster.stop());
  const [owner, caller] = [cluster.ownerOf('key'), cluster.otherThanOwnerOf('key')];
  const serveAll = (method, handler) => {
    for (const member of cluster.members) member.view.peers.serve(method, (request) => handler(member, request));
  };
  return { cluster, owner, caller, serveAll, peers: caller.view.peers, bundle: owner.view.ownership.bundleOf('key') };
}

t.test('calls reach the owner in order, with their data intact', async (t) => {
  const { owner, peers, bundle, serveAll } = await start(t);
  const seen = [];
  const echo = { name: 'echo' };
  serveAll(echo, async ({ id }, request) => {
    seen.push(request.number);
    return { id, request };
  });
  const requests = [3_000_000, 0, 1, 70_000, 5, 200_000].map((size, number) => ({
    number,
    bytes: randomBytes(size),
    wide: [2 ** 53 - 1, -(2n ** 63n), Number.POSITIVE_INFINITY, undefined, null, 'é'],
  }));
  const replies = await Promise.all(requests.map((request) => peers.callOwner(bundle, echo, request)));
  t.same(seen, [0, 1, 2, 3, 4, 5]);
  for (const [index, { id, request }] of replies.entries()) {
    t.ok(id === owner.id && request.bytes.equals(requests[index].bytes));
    t.strictSame(request.wide, requests[index].wide);
  }
});

t.test("a handler's refusal keeps its code", async (t) => {
  const { peers, bundle, serveAll } = await start(t);
  serveAll({ name: 'full' }, () => Promise.reject(new StorageError('FULL', 'no room')));
  await t.rejects(peers.callOwner(bundle, { name: 'full' }, null), { name: 'StorageError', code: 'FULL' });
  await t.rejects(peers.callOwner(bundle, { name: 'unknown' }, null), { code: 'UNAVAILABLE' });
});

t.test('when the owner dies during a call, only a repeatable one goes to the next', async (t) => {
  const { cluster, owner, peers, bundle, serveAll } = await start(t);
  let waiting = 0;
  serveAll({ name: 'work' }, async ({ id }) => (id === owner.id ? new Promise(() => waiting++) : id));
  const single = t.rejects(peers.callOwner(bundle, { name: 'work' }, null), { code: 'WRITE_FAILED' });
  const repeatable = peers.callOwner(bundle, { name: 'work', isRepeatable: true }, null);
  await eventually(() => waiting === 2, 'both calls to arrive');
  await owner.stores.expire();
  await single;
  t.equal(await repeatable, cluster.ownerOf('key').id);
});

t.test('a call ends with its deadline or its signal', async (t) => {
  const { peers, bundle, serveAll } = await start(t);
  const hang = { name: 'hang', isRepeatable: true };
  serveAll(hang, () => new Promise(() => {}));
  await t.rejects(peers.callOwner(bundle, hang, null, { timeoutMs: 50 }), { code: 'UNAVAILABLE' });
  await t.rejects(peers.callOwner(bundle, hang, null, { signal: AbortSignal.timeout(20) }), { code: 'CLOSED' });
});

t.test('a stream carries bytes both ways, from the first', async (t) => {
  const { owner, peers, bundle } = await start(t);
  const method = { name: 'shout' };
  owner.view.peers.serveStream(method, (socket, { greeting }) => {
    socket.write(greeting);
    socket.pipe(socket);
  });
  const stream = await peers.openStream(bundle, method, { greeting: 'hello, ' });
  stream.end('world');
  t.equal((await stream.toArray()).join(''), 'hello, world');
  t.equal(await owner.view.peers.openStream(bundle, method, {}), undefined);
});

t.test('the peer port serves nobody without the secret', async (t) => {
  const { cluster, owner, peers, bundle, serveAll } = await start(t);
  const { peer } = owner.view.ownership.self.addresses;
  const secret = (await cluster.stores.metadata.get('peer-secret')).value;
  const ready = (key, toId) => {
    const dialled = dial(peer, key, { fromId: 9, toId, purpose: 0 }, monotonicClock);
    return dialled.ready.finally(() => dialled.socket.destroy());
  };
  await t.resolves(ready(secret, owner.id));
  await t.rejects(ready(randomBytes(32), owner.id), /cannot reach broker/);
  await t.rejects(ready(secret, 77), /cannot reach broker/, 'nor a caller who wants the broker that was here before');
  const stranger = connect(peer).resume();
  stranger.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await once(stranger, 'close');
  serveAll({ name: 'ping' }, async () => 'pong');
  t.equal(await peers.callOwner(bundle, { name: 'ping' }, null), 'pong');
});
