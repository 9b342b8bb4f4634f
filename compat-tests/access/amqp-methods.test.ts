import t from 'tap';
import { decodeMethod, encodeMethod } from '../../protocols/amqp/wire/method-codec.ts';
import { METHODS, type MethodName } from '../../protocols/amqp/wire/methods.ts';
import { contentHeader, FrameType, frame, RawClient } from '../amqp/test-support/raw-client.ts';
import { passwordOf, startGuarded } from './test-support/guarded-broker.ts';

/** What a user whose permission allows nothing gets for each method, on the queue `q` and the exchanges `e` and `f`. */
const REFUSED: Partial<Record<MethodName, string>> = {
  'exchange.declare': "configure access to exchange 'e'",
  'exchange.delete': "configure access to exchange 'e'",
  'exchange.bind': "write access to exchange 'f'",
  'exchange.unbind': "write access to exchange 'f'",
  'queue.declare': "configure access to queue 'q'",
  'queue.delete': "configure access to queue 'q'",
  'queue.bind': "write access to queue 'q'",
  'queue.unbind': "write access to queue 'q'",
  'queue.purge': "read access to queue 'q'",
  'basic.consume': "read access to queue 'q'",
  'basic.get': "read access to queue 'q'",
  'basic.publish': "write access to exchange 'e'",
};

/** These touch nothing but the client's own connection or channel. Each has what follows it, or the close that it earns. */
const HARMLESS: Partial<Record<MethodName, string>> = {
  'connection.close': 'connection.close-ok',
  'connection.update-secret': 'connection.update-secret-ok',
  'channel.open': '504',
  'channel.flow': '540',
  'channel.close': 'channel.close-ok',
  'channel.close-ok': 'nothing',
  'access.request': 'access.request-ok',
  'basic.qos': 'basic.qos-ok',
  'basic.cancel': 'basic.cancel-ok',
  'basic.ack': '406',
  'basic.nack': '406',
  'basic.reject': '406',
  'basic.recover': '540',
  'basic.recover-async': '540',
  'confirm.select': 'confirm.select-ok',
  'tx.select': 'tx.select-ok',
  'tx.commit': '406',
  'tx.rollback': '406',
};

/** Only a broker sends these, or only during the handshake. */
const OUT_OF_PLACE = [
  ...['start', 'start-ok', 'secure', 'secure-ok', 'tune', 'tune-ok', 'open', 'open-ok'].map((m) => `connection.${m}`),
  ...['close-ok', 'blocked', 'unblocked', 'update-secret-ok'].map((m) => `connection.${m}`),
  ...['channel.open-ok', 'channel.flow-ok', 'access.request-ok', 'confirm.select-ok'],
  ...['declare-ok', 'delete-ok', 'bind-ok', 'unbind-ok'].map((m) => `exchange.${m}`),
  ...['declare-ok', 'bind-ok', 'purge-ok', 'delete-ok', 'unbind-ok'].map((m) => `queue.${m}`),
  ...['qos-ok', 'consume-ok', 'cancel-ok', 'return', 'deliver', 'get-ok', 'get-empty', 'recover-ok'].map(
    (m) => `basic.${m}`,
  ),
  ...['select-ok', 'commit-ok', 'rollback-ok'].map((m) => `tx.${m}`),
];

const BLANKS = {
  bit: false,
  octet: 0,
  short: 0,
  long: 0,
  longlong: 1,
  shortstr: '',
  longstr: Buffer.of(),
  table: new Map(),
};
const NAMED = { queue: 'q', exchange: 'e', source: 'e', destination: 'f', type: 'fanout', mechanism: 'PLAIN' };
const GUEST = { response: Buffer.from('\0guest\0guest') };

function framesOf(name: MethodName): Buffer[] {
  const blanks = Object.entries(METHODS[name][2]).map(([field, type]) => [field, BLANKS[type]]);
  const payload = encodeMethod(name, { ...Object.fromEntries(blanks), ...NAMED, ...GUEST });
  const method = frame(FrameType.Method, name.startsWith('connection.') ? 0 : 1, payload);
  return name === 'basic.publish' ? [method, contentHeader(1, 0)] : [method];
}

const broker = await startGuarded(t);
const address = new URL(broker.endpoints.amqp).host;
await broker.setUser('nobody');
const channel = await (await broker.amqp()).createConfirmChannel();
await channel.assertQueue('q');
for (const exchange of ['e', 'f']) await channel.assertExchange(exchange, 'fanout');
await channel.bindQueue('q', 'e', '');
await channel.bindExchange('f', 'e', '');
channel.sendToQueue('q', Buffer.from('secret'));
await channel.waitForConfirms();
const definitions = await broker.api().get('/definitions');

async function answerToNobody(name: MethodName): Promise<string> {
  const client = await RawClient.connect(address);
  await client.open({ startOk: { response: Buffer.from(`\0nobody\0${passwordOf('nobody')}`) } });
  client.socket.write(...framesOf(name));
  // Its answer comes first only if the method has none.
  if (HARMLESS[name] === 'nothing') client.send(1, 'ChannelFlow', { active: true });
  const { payload } = await client.readFrame();
  client.socket.destroy();
  const answer = decodeMethod(payload, 0, payload.length);
  if (answer.name === 'channel.flow-ok') return 'nothing';
  return 'replyCode' in answer.fields ? `${answer.fields.replyCode} ${answer.fields.replyText}` : answer.name;
}

const NAMES = Object.keys(METHODS) as MethodName[];

t.test('every method has one row', async (t) => {
  t.strictSame([...Object.keys(REFUSED), ...Object.keys(HARMLESS), ...OUT_OF_PLACE].sort(), NAMES.toSorted());
});

t.test('a client that has not logged in is hung up on, whatever it sends', async (t) => {
  const check = async (name: MethodName): Promise<void> => {
    const client = await RawClient.connect(address);
    await client.start();
    client.socket.write(...framesOf(name));
    if (name === 'connection.close') await client.expect('ConnectionCloseOk');
    t.equal((await client.socket.closed()).length, 0, name);
  };
  await Promise.all(NAMES.map(check));
});

t.test('a user whose permission allows nothing gets what its row says', async (t) => {
  for (const name of NAMES) {
    const answer = await answerToNobody(name);
    if (REFUSED[name])
      t.equal(answer, `403 ACCESS_REFUSED - ${REFUSED[name]} in vhost '/' refused for user 'nobody'`, name);
    else if (HARMLESS[name]) t.equal(answer.split(' ')[0], HARMLESS[name], name);
    else t.match(answer, /^(504|540) /, name);
  }
});

t.test('a user with no permission cannot open the virtual host', async (t) => {
  await broker.setUser('stranger');
  await broker.view.users.deletePermission('stranger', '/');
  const client = await RawClient.connect(address);
  await client.requestOpen({ startOk: { response: Buffer.from(`\0stranger\0${passwordOf('stranger')}`) } });
  t.match(await client.connectionRefusal(), /^530 .* refused for user 'stranger'/);
});

t.test('none of that has changed anything', async (t) => {
  const { queues, exchanges, bindings } = await broker.api().get('/definitions');
  t.strictSame([queues, exchanges, bindings], [definitions.queues, definitions.exchanges, definitions.bindings]);
  t.equal((await channel.checkQueue('q')).messageCount, 1);
  t.hasStrict(await channel.get('q'), { fields: { redelivered: false } });
});
