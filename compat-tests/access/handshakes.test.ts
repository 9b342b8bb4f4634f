import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import amqp from 'amqplib';
import t, { type Test } from 'tap';
import { amqpProtocol } from '../../protocols/amqp/index.ts';
import { HANDSHAKE_TIMEOUT_MS, MIN_FRAME_BYTES } from '../../protocols/amqp/limits.ts';
import type { ProtocolHandler } from '../../protocols/handler.ts';
import { nativeProtocol } from '../../protocols/native/index.ts';
import { KEEP_ALIVE_MS, MAX_HANDSHAKE_BYTES } from '../../protocols/native/limits.ts';
import { parseSettings, SETTINGS } from '../../src/config/settings.ts';
import { openCore } from '../../src/startup/open-core.ts';
import { Teardown } from '../../storage/teardown.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { RawClient as AmqpClient } from '../amqp/test-support/raw-client.ts';
import { refusal } from '../amqp/test-support/refusals.ts';
import { CONNECT, RawClient as NativeClient, outcomeOf } from '../native/test-support/raw-client.ts';
import { eventually } from '../support/eventually.ts';
import { int32 } from '../support/raw-socket.ts';
import { everywhere, passwordOf, setUser } from './test-support/guarded-broker.ts';

const AMQP = amqpProtocol({ virtualHosts: [], product: 'RabbitMQ' });
const NATIVE = nativeProtocol({ autoCreateTopics: true });

/** One protocol of an exposed broker, with a clock that the test moves, and clients whose certificate it chooses. */
async function start(t: Test, handler: ProtocolHandler) {
  const [teardown, logger, clock] = [new Teardown(), recordingLogger(), new ManualClock()];
  const { view } = await openCore(parseSettings(SETTINGS, {}), logger, teardown, [
    { protocol: '', host: '::', port: 0 },
  ]);
  await setUser(view, 'ann', everywhere('^ann'));
  const running = await handler.start({ ...view, livenessClock: clock });
  const remote = { host: '127.0.0.1', port: 0 };
  const origin = { isLoopback: false, certifiedName: undefined };
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    running.accept({ ...origin, socket, remote, logger, advertisedAddress: () => remote });
  });
  await once(server.listen(0, remote.host), 'listening');
  t.teardown(async () => {
    await running.stop();
    for (const socket of sockets) socket.destroy();
    server.close();
    await teardown.run();
  });
  const address = `${remote.host}:${(server.address() as AddressInfo).port}`;
  return { address, url: handler.endpoint(address, false), origin, view, clock, sockets };
}

t.test("AMQP's EXTERNAL logs in as the certificate's user, whatever name the client asks for", async (t) => {
  const { url, address, origin } = await start(t, AMQP);
  const connect = () =>
    amqp.connect(url, { credentials: { mechanism: 'EXTERNAL', response: () => Buffer.from('guest') } });
  const offered = async () => `${(await (await AmqpClient.connect(address)).start()).mechanisms}`;
  t.notMatch(await offered(), /EXTERNAL/);
  const uncertified = await AmqpClient.connect(address);
  const clientProperties = { capabilities: { authentication_failure_close: true } };
  await uncertified.logIn({ mechanism: 'EXTERNAL', response: Buffer.from('ann'), clientProperties });
  t.match(await uncertified.connectionRefusal(), /^403/);
  for (origin.certifiedName of ['unknown', 'guest']) await t.rejects(connect(), /403/);
  origin.certifiedName = 'ann';
  t.match(await offered(), /EXTERNAL/);
  const connection = (await connect()).on('error', () => {});
  t.equal(await refusal(connection, (channel) => channel.assertQueue('ann')), 'accepted');
  t.match(await refusal(connection, (channel) => channel.assertQueue('other')), /refused for user 'ann'/);
  await t.rejects(amqp.connect(url, { credentials: amqp.credentials.amqplain('ann', 'wrong') }), /403/);
  await (await amqp.connect(url, { credentials: amqp.credentials.amqplain('ann', passwordOf('ann')) })).close();
});

t.test(
  "the native method tls logs in as the certificate's user, and an exposed broker has no anonymous clients",
  async (t) => {
    const { url, origin } = await start(t, NATIVE);
    const logIn = async (authMethodName?: string) => {
      const client = await NativeClient.open(t, url);
      const answer = await client.ask({ ...CONNECT, authMethodName, authData: Buffer.from('guest:guest') });
      return outcomeOf(answer.type === 'connected' ? await client.produce('other') : answer);
    };
    for (origin.certifiedName of [undefined, 'unknown', 'guest']) t.match(await logIn('tls'), /^AuthenticationError/);
    origin.certifiedName = 'ann';
    t.match(await logIn('tls'), /^AuthorizationError: the user 'ann'/);
    origin.isLoopback = true;
    for (const method of [undefined, 'none', 'sasl']) t.match(await logIn(method), /^AuthenticationError/);
    t.equal(await logIn('basic'), 'producerSuccess');
  },
);

t.test('an AMQP client has little time and room to log in', async (t) => {
  const { address, clock } = await start(t, AMQP);
  const [slow, large] = [await AmqpClient.connect(address), await AmqpClient.connect(address)];
  await Promise.all([slow.start(), large.start()]);
  large.socket.write(Buffer.of(1, 0, 0), int32(2 * MIN_FRAME_BYTES));
  await t.resolves(large.socket.closed());
  clock.advance(HANDSHAKE_TIMEOUT_MS);
  await t.resolves(slow.socket.closed());
});

t.test('an AMQP login does not pass to a new user of the same name', async (t) => {
  const { address, view } = await start(t, AMQP);
  const client = await AmqpClient.connect(address);
  await client.logIn({ response: Buffer.from(`\0ann\0${passwordOf('ann')}`) });
  client.send(0, 'ConnectionTuneOk', await client.expect('ConnectionTune'));
  await view.users.delete('ann');
  await setUser(view, 'ann', everywhere('.*'));
  client.send(0, 'ConnectionOpen', { virtualHost: '/' });
  t.match(await client.connectionRefusal(), /^320 .* user 'ann' is deleted/);
});

t.test('a native client has little time and room to log in, and is dropped once its token has expired', async (t) => {
  const { url, clock, sockets, view } = await start(t, NATIVE);
  const [slow, large, expiring] = await Promise.all([1, 2, 3].map(() => NativeClient.open(t, url)));
  large.socket.write(int32(2 * MAX_HANDSHAKE_BYTES), Buffer.alloc(MAX_HANDSHAKE_BYTES + 1));
  await t.resolves(large.socket.closed());

  const { secret, token } = await view.tokens.issue({ user: 'ann', lifetimeMs: 3_600_000 });
  t.equal(
    (await expiring.ask({ ...CONNECT, authMethodName: 'token', authData: Buffer.from(secret) })).type,
    'connected',
  );
  slow.socket.write(int32(100), Buffer.of(0));
  await eventually(() => sockets.some(({ bytesRead }) => bytesRead === 5), 'the trickle');
  const restore = t.capture(view.messageClock, 'nowMs', () => token.expiresAtMs).restore;
  clock.advance(KEEP_ALIVE_MS);
  restore();
  await t.resolves(slow.socket.closed());
  t.equal((await expiring.socket.closed()).length, 0);
});
