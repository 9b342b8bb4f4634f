import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import t from 'tap';
import { TestAuthority, writeTestTls } from '../../../compat-tests/support/certificates.ts';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { monotonicClock } from '../../../storage/clock.ts';
import { dial } from './peer-link.ts';

const connectEncrypted = (address) => connectTls({ ...address, rejectUnauthorized: false });

async function start(t, brokerCount, options = {}) {
  const cluster = await InProcessCluster.start(brokerCount, options);
  t.teardown(() => cluster.stop());
  const owner = cluster.ownerOf('key');
  const secret = (await cluster.stores.metadata.get('peer-secret')).value;
  const logIn = (address, open, key = secret) => {
    const { socket, ready } = dial(address, key, { fromId: 9, toId: owner.id, purpose: 0 }, monotonicClock, open);
    return ready.finally(() => socket.destroy());
  };
  return { cluster, owner, peer: owner.view.ownership.self.addresses.peer, logIn };
}

/** Passes bytes on, and keeps those of the caller. */
async function standBetween(t, server, event, connectOnward) {
  const heard = [];
  server.on(event, (near) => {
    const far = connectOnward().on('error', () => near.destroy());
    near.on('error', () => far.destroy()).on('data', (chunk) => heard.push(chunk));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  return { address: { host: '127.0.0.1', port: server.address().port }, heard };
}

t.test('a recorded login is refused when it is played again', async (t) => {
  const { peer, logIn } = await start(t, 1);
  const { address, heard } = await standBetween(t, createServer(), 'connection', () => connect(peer));
  await logIn(address);
  const replay = connect(peer);
  replay.write(Buffer.concat(heard));
  t.equal(Buffer.concat(await replay.toArray()).length, 20, 'it gets the greeting, and no proof');
});

t.test('with TLS', async (t) => {
  // Brokers need no client certificate, and the certificate need not be for their peer host.
  const options = { ...writeTestTls(t.testdir()).options, tlsClientAuth: 'required' };
  const { cluster, owner, peer, logIn } = await start(t, 2, options);

  await t.test('calls and streams reach the owner, encrypted', async (t) => {
    const { peers, ownership } = cluster.otherThanOwnerOf('key').view;
    const [bundle, bytes] = [ownership.bundleOf('key'), randomBytes(1_000_000)];
    owner.view.peers.serve({ name: 'echo' }, async (request) => request);
    t.ok(bytes.equals(await peers.callOwner(bundle, { name: 'echo' }, bytes)));
    owner.view.peers.serveStream({ name: 'echo' }, (socket) => socket.pipe(socket));
    const stream = await peers.openStream(bundle, { name: 'echo' }, {});
    t.equal(stream.getProtocol(), 'TLSv1.3');
    t.ok(bytes.equals(Buffer.concat(await stream.end(bytes).toArray())));
  });

  await t.test('the secret is still needed, and a proof holds only in its own session', async (t) => {
    await t.resolves(logIn(peer, connectEncrypted));
    await t.rejects(logIn(peer, connectEncrypted, randomBytes(32)), /cannot reach broker/);
    const server = createTlsServer(new TestAuthority().server());
    const { address, heard } = await standBetween(t, server, 'secureConnection', () => connectEncrypted(peer));
    await t.rejects(logIn(address, connectEncrypted), /cannot reach broker/);
    t.equal(Buffer.concat(heard).length, 61, 'the whole login was passed on');
  });

  await t.test('a broker without it does not start, nor the reverse', async (t) => {
    const none = Object.fromEntries(Object.keys(options).map((name) => [name, undefined]));
    await t.rejects(cluster.add(none), { name: 'StartupError', message: /runs with TLS.* stop every broker first/ });
    await t.rejects((await start(t, 1)).cluster.add(options), { name: 'StartupError', message: /runs without TLS/ });
  });
});
