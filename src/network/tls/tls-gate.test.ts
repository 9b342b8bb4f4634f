import { once } from 'node:events';
import { connect as connectPlain, createServer } from 'node:net';
import { connect } from 'node:tls';
import t from 'tap';
import { TestAuthority } from '../../../compat-tests/support/certificates.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { HANDSHAKE_TIMEOUT_MS, TlsGate } from './tls-gate.ts';

async function start(t) {
  const [authority, clock, logger, secured] = [new TestAuthority(), new ManualClock(), recordingLogger(), []];
  const credentials = { context: authority.server() };
  const onSecure = (socket) => secured.push(socket);
  const gate = new TlsGate(() => credentials, clock, logger, {
    protocol: 'p',
    clientCertificates: 'ignored',
    onSecure,
  });
  const server = createServer((socket) => gate.accept(socket)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => {
    for (const socket of secured) socket.destroy();
    return once(server.close(), 'close');
  });
  const address = { host: '127.0.0.1', port: server.address().port };
  return { address, ca: authority.cert, clock, secured, lines: logger.lines };
}

t.test('a handshake has a deadline, which ends with it', async (t) => {
  const { address, ca, clock, secured, lines } = await start(t);
  const [silent, slow] = [connectPlain(address), connectPlain(address)];
  const good = connect({ ...address, ca }).on('error', () => {});
  await eventually(() => secured.length === 1 && clock.pendingTimers === 2, 'one handshake to finish');
  clock.advance(HANDSHAKE_TIMEOUT_MS - 1);
  slow.write(Buffer.from([0x16, 3, 1, 2, 0]));
  t.same(lines, []);
  clock.advance(1);
  await Promise.all(
    [silent, slow].map((socket) => new Promise((resolve) => socket.on('error', resolve).on('close', resolve))),
  );
  t.match(lines, Array(2).fill({ fields: { reason: 'the handshake took longer than 10000 ms' } }));
  good.end('still here');
  t.equal(String(await once(secured[0], 'data')), 'still here');
});

t.test('a handshake that the client gives up is logged, and leaves nothing behind', async (t) => {
  const { address, clock, lines } = await start(t);
  connectPlain(address).end(Buffer.from([0x16, 3, 1, 2, 0]));
  await eventually(() => lines.length === 1, 'a line');
  t.match(lines, [{ fields: { reason: /the client hung up/ } }]);
  t.equal(clock.pendingTimers, 0);
});

t.test('a socket that is not read holds its client back', async (t) => {
  const { address, ca, secured } = await start(t);
  const client = connect({ ...address, ca }).on('error', () => {});
  const totalBytes = 32 * 1024 * 1024;
  client.end(Buffer.alloc(totalBytes));
  const socket = await eventually(() => secured[0]?.readableLength > 0 && secured[0], 'the first bytes');
  for (let turn = 0; turn < 200; turn++) await new Promise(setImmediate);
  t.ok(socket.readableLength < 1024 * 1024, `${socket.readableLength} bytes are held`);
  let readBytes = 0;
  for await (const chunk of socket) readBytes += chunk.length;
  t.equal(readBytes, totalBytes);
});
