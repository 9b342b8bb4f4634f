import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:https';
import { connect as connectPlain } from 'node:net';
import { connect } from 'node:tls';
import t from 'tap';
import { TestAuthority } from '../../../compat-tests/support/certificates.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { addressOf, greet, startTlsBroker } from './test-support/tls-broker.ts';

const closed = (socket) =>
  new Promise((resolve) =>
    socket
      .on('error', () => {})
      .on('close', resolve)
      .resume(),
  );

async function getSecurely(url, options) {
  const [response] = await once(get(url, { agent: false, ...options }), 'response');
  return { status: response.statusCode, body: JSON.parse((await response.toArray()).join('')) };
}

t.test('every port speaks TLS 1.2 and 1.3, and says why it refuses anything else', async (t) => {
  const { endpoints, ca, logged, lines } = await startTlsBroker(t);
  t.match(endpoints, { amqp: /^amqps:/, native: /^pulsar\+ssl:/, http: /^https:/, mirror: /^tls:/ });
  for (const [protocol, endpoint] of Object.entries(endpoints)) {
    const address = addressOf(endpoint);
    for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
      const socket = connect({ ...address, ca, maxVersion });
      await once(socket, 'secureConnect');
      t.equal(socket.getProtocol(), maxVersion);
      await closed(socket.end());
    }
    await closed(connect({ ...address, ca, minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'ALL:@SECLEVEL=0' }));
    t.match(await logged(/neither TLS 1.2 nor/), { level: 'warn', fields: { protocol, client: /^127.0.0.1:\d+$/ } });

    const plain = connectPlain(address);
    plain.write('GET /api HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await closed(plain);
    t.match(await logged(/this port needs TLS/), { level: 'warn', fields: { client: /^127.0.0.1:\d+$/ } });

    await closed(connectPlain(address).end());
  }
  t.same(
    lines.filter(({ level }) => level !== 'debug'),
    [],
    'a probe that only connects is not logged',
  );
});

t.test('a handler learns the name in a verified certificate, and of no other', async (t) => {
  const { endpoints, ca, authority, logged } = await startTlsBroker(t);
  const nameOf = async (options) => {
    const { socket, seen } = await greet(endpoints.mirror, { ca, ...options });
    socket.destroy();
    t.same(seen.encryption, { version: options.maxVersion, cipher: seen.encryption.cipher.match(/^TLS_\w+$/)?.[0] });
    return seen.certifiedName;
  };
  const strangers = {
    UNABLE_TO_VERIFY_LEAF_SIGNATURE: new TestAuthority().client('ann'),
    CERT_HAS_EXPIRED: authority.client('ann', { notAfter: new Date(Date.now() - 1000) }),
    INVALID_PURPOSE: authority.client('ann', { usage: 'server' }),
  };
  for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
    t.equal(await nameOf({ maxVersion, ...authority.client('Zoë, O=x') }), 'Zoë, O=x');
    t.equal(await nameOf({ maxVersion, ...new TestAuthority('Branch', authority).client('bob') }), 'bob');
    t.equal(await nameOf({ maxVersion }), undefined);
    t.equal(await nameOf({ maxVersion, ...authority.issue(['ann', 'admin']) }), undefined);
    t.equal(await nameOf({ maxVersion, ...authority.issue([]) }), undefined);
    for (const [code, identity] of Object.entries(strangers)) {
      await t.rejects(nameOf({ maxVersion, ...identity }));
      await logged(new RegExp(`does not pass against --tls-client-ca \\(${code}`));
    }
  }
  const { body } = await getSecurely(`${endpoints.http}/mirror`, { ca, ...authority.client('ann') });
  t.same(body, { certifiedName: 'ann', isEncrypted: true });
});

t.test('with a client CA, a certificate is required by default, except for the probes', async (t) => {
  const { endpoints, ca, authority, logged } = await startTlsBroker(t, { tlsClientAuth: undefined });
  for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
    await t.rejects(greet(endpoints.mirror, { ca, maxVersion }));
    await logged(/showed no certificate/);
    await t.rejects(greet(endpoints.mirror, { ca, maxVersion, ...new TestAuthority().client('ann') }));
    t.match(await logged(/does not pass/), { fields: { client: /^127.0.0.1:[1-9]/ } });
    (await greet(endpoints.mirror, { ca, maxVersion, ...authority.client('ann') })).socket.destroy();
  }
  const plain = endpoints.http.replace('https', 'http');
  for (const probe of ['/healthz', '/readyz']) {
    t.same(await getSecurely(endpoints.http + probe, { ca }), { status: 200, body: { status: 'ready' } });
    t.same(await (await fetch(plain + probe)).json(), { status: 'ready' });
  }
  t.equal((await getSecurely(`${endpoints.http}/mirror`, { ca })).status, 403);
  t.equal((await fetch(`${plain}/mirror`)).status, 400);
  t.equal((await getSecurely(`${endpoints.http}/mirror`, { ca, ...authority.client('ann') })).status, 200);
});

t.test('without a client CA, no certificate names anyone', async (t) => {
  const { endpoints, ca, authority } = await startTlsBroker(t, { tlsClientCa: undefined, tlsClientAuth: undefined });
  const { socket, seen } = await greet(endpoints.mirror, { ca, ...authority.client('ann') });
  socket.destroy();
  t.equal(seen.certifiedName, undefined);
});

t.test('a session is neither resumed nor renegotiated', async (t) => {
  const { endpoints, ca, authority } = await startTlsBroker(t);
  for (const maxVersion of ['TLSv1.3', 'TLSv1.2']) {
    const first = await greet(endpoints.mirror, { ca, maxVersion, ...authority.client('ann') });
    const { socket, seen } = await greet(endpoints.mirror, { ca, maxVersion, session: first.socket.getSession() });
    t.same([socket.isSessionReused(), seen.certifiedName], [false, undefined]);
    first.socket.destroy();
    if (maxVersion === 'TLSv1.2') {
      socket.renegotiate({}, () => {});
      t.match(await once(socket, 'error'), [{ reason: 'no renegotiation' }]);
    }
    socket.destroy();
  }
});

t.test('much data passes intact, and a damaged record ends only its connection', async (t) => {
  const { endpoints, ca } = await startTlsBroker(t);
  const raw = connectPlain(addressOf(endpoints.mirror));
  const damaged = await greet(endpoints.mirror, { ca, socket: raw });
  const { socket } = await greet(endpoints.mirror, { ca });
  raw.write(Buffer.concat([Buffer.from([0x17, 3, 3, 0, 40]), randomBytes(40)]));
  await closed(damaged.socket);
  const sent = randomBytes(8_000_000);
  t.ok(Buffer.concat(await socket.end(sent).toArray()).equals(sent));
});

t.test('handshakes count as connections, and do not hold up a stop', async (t) => {
  const { endpoints, ca, logged, stop } = await startTlsBroker(t, { maxConnections: 2 });
  const stall = async (endpoint) => {
    const socket = connectPlain(addressOf(endpoint)).on('error', () => {});
    await new Promise((resolve) => socket.write(Buffer.from([0x16, 3]), resolve));
    return socket;
  };
  const stalled = [await stall(endpoints.mirror), await stall(endpoints.mirror), await stall(endpoints.http)];
  await t.rejects(greet(endpoints.mirror, { ca }));
  await logged(/over the limit/);
  stalled.shift().destroy();
  const { socket } = await eventually(() => greet(endpoints.mirror, { ca }).catch(() => undefined), 'a free place');
  await Promise.all([stop(), ...[socket, ...stalled].map(closed)]);
});

t.test('a TLS client on a plaintext port is named as that', async (t) => {
  const { endpoints, logged } = await startTlsBroker(t, {}, { options: {}, authority: {} });
  for (const protocol of ['kafka', 'amqp', 'native']) {
    await closed(connect(addressOf(endpoints[protocol])));
    t.match(await logged(/seems to speak TLS/), { level: 'warn', fields: { protocol, client: String } });
  }
});
