import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { TokenStore } from '../../broker/tokens/token-store.ts';
import { Client } from '../../src/client/index.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { MemoryMetadataStore } from '../../storage/metadata/memory/memory-metadata-store.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { CONNECT, RawClient } from '../native/test-support/raw-client.ts';
import {
  connectNative,
  everywhere,
  GUARDED,
  loginOf,
  passwordOf,
  setUser,
  startGuarded,
  topicAcl,
} from './test-support/guarded-broker.ts';

const X = Buffer.from('x');
const NOT_LOGGED_IN = { code: 'AuthenticationError' };
const NOT_ALLOWED = { code: 'AuthorizationError' };
const withToken = (token: string) => ({ ...CONNECT, authMethodName: 'token', authData: Buffer.from(token) });

t.test("a token has its user's rights, outlives a restart, and is stored only as a hash", async (t) => {
  const dataDir = t.testdir();
  const first = await startGuarded(t, { dataDir });
  await first.setUser('ann', everywhere('^ann'));
  const { token, ...issued } = await first.api().post('/users/ann/tokens', { description: 'billing' });
  t.hasStrict(issued, { user: 'ann', description: 'billing', expires_at: null });
  await first.stop();
  const files = readdirSync(dataDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const holds = (text: string): boolean =>
    files.some(({ path, name }) => readFileSync(join(path, name)).includes(text));
  t.strictSame([holds('billing'), holds(token.slice(-64))], [true, false]);

  const broker = await startGuarded(t, { dataDir });
  t.strictSame(await broker.api().get('/users/ann/tokens'), [issued]);
  for (const login of [{ token }, { token: () => `${token}\n` }, loginOf('ann')]) {
    const client = broker.native(login);
    await t.resolves((await client.createProducer({ topic: 'ann-orders' })).send(X));
    await t.rejects(client.createProducer({ topic: 'other' }), NOT_ALLOWED);
  }
  const altered = token.slice(0, -1) + (token.endsWith('0') ? '1' : '0');
  for (const login of [{ token: altered }, { token: '' }, { username: 'ann', password: token }]) {
    await t.rejects(broker.native(login).createProducer({ topic: 'ann-orders' }), NOT_LOGGED_IN);
  }
  await broker.stop();
});

t.test('a request for a token, and a login for the client, are checked', async (t) => {
  const api = (await startGuarded(t)).api();
  const status = async (body: object, user = 'admin') =>
    (await api.request('POST', `/users/${user}/tokens`, body)).status;
  for (const body of [{ expires: 1 }, { expires_in: 0 }, { expires_in: '1d' }, { description: 'x'.repeat(256) }]) {
    t.equal(await status(body), 400);
  }
  t.equal(await status({}, 'missing'), 404);
  const { id, issued_at, expires_at } = await api.post('/users/admin/tokens', { expires_in: 90 });
  t.equal(Date.parse(expires_at) - Date.parse(issued_at), 90_000);
  t.equal((await api.request('DELETE', `/users/guest/tokens/${id}`)).status, 404);
  for (const login of [{ token: undefined }, { username: 'a:b', password: '' }, { username: 'a' }]) {
    t.throws(() => new Client('pulsar://127.0.0.1:1', { login }), { code: 'InvalidArgument' });
  }
});

t.test('a token ends at its time, and spent ones are cleared away', async (t) => {
  const { view } = await startGuarded(t);
  const [clock, metadata] = [new ManualClock(), new MemoryMetadataStore()];
  const tokens = await TokenStore.open({ ...view, metadata, clock });
  const { secret } = await tokens.issue({ user: 'admin', lifetimeMs: 1000 });
  const lasting = await tokens.issue({ user: 'admin' });
  clock.advance(999);
  t.ok(tokens.verify(secret));
  clock.advance(1);
  t.notOk(tokens.verify(secret));
  clock.advance(24 * 3_600_000);
  const latest = await tokens.issue({ user: 'admin' });
  t.strictSame(tokens.list('admin'), [lasting.token, latest.token]);
  t.equal((await metadata.list('tokens')).length, 2);
});

t.test('in a cluster, tokens and users work and end on every broker', async (t) => {
  const cluster = await InProcessCluster.start(2, { ...GUARDED, bundles: 2 });
  t.teardown(() => cluster.stop());
  const [one, other] = cluster.members;
  const api = new ManagementClient(one.endpoints.http, 'admin', passwordOf('admin'));
  await setUser(one.view, 'ann', everywhere('.*'));
  const [revoked, kept] = [await api.post('/users/ann/tokens', {}), await api.post('/users/ann/tokens', {})];
  const clients = await Promise.all([revoked, kept].map(() => RawClient.open(t, other.endpoints.native)));
  for (const [index, { token }] of [revoked, kept].entries())
    t.equal((await clients[index].ask(withToken(token))).type, 'connected');
  const produce = (token: string) => connectNative(t, other.endpoints.native, { token }).createProducer({ topic: 'a' });

  await api.delete(`/users/ann/tokens/${revoked.id}`);
  await clients[0].socket.closed();
  await t.rejects(produce(revoked.token), NOT_LOGGED_IN);
  t.strictSame(await clients[1].ask({ type: 'ping' }), { type: 'pong' });

  await api.delete('/users/ann');
  await clients[1].socket.closed();
  await setUser(one.view, 'ann', everywhere('.*'));
  await t.rejects(produce(kept.token), NOT_LOGGED_IN, 'a new user of the name does not inherit it');
  t.strictSame(await api.get('/users/ann/tokens'), []);
});

t.test('a lost right stops the producer and the consumer that needed it, and no other', async (t) => {
  const broker = await startGuarded(t);
  await broker.setUser('ann', everywhere('.*'));
  const [ann, admin] = [broker.native(loginOf('ann')), broker.native()];
  const open = async (topic: string) => ({
    consumer: await ann.subscribe({ topic, subscription: 's' }),
    producer: await ann.createProducer({ topic }),
  });
  const [lost, kept] = [await open('lost'), await open('kept')];
  await broker.view.acls.add(topicAcl('deny', 'ann', 'read', 'lost'));
  await lost.producer.send(Buffer.from('unread'));
  await t.rejects(lost.consumer.receive(), NOT_ALLOWED);
  await broker.setUser('ann', everywhere('^kept$'));
  await t.rejects(lost.producer.send(X), NOT_ALLOWED);

  await kept.producer.send(X);
  t.strictSame((await kept.consumer.receive()).value, X);
  const successor = await admin.subscribe({ topic: 'lost', subscription: 's' });
  t.equal((await successor.receive()).value.toString(), 'unread');
  t.hasStrict(await (await admin.createProducer({ topic: 'lost' })).send(X), { offset: 1 });
});
