import kafkajs, { type Message } from 'kafkajs';
import t, { type Test } from 'tap';
import { path } from '../amqp/test-support/management-client.ts';
import { range } from '../support/target.ts';
import { bodies, startFixture } from './test-support/forwarder-fixture.ts';

const values = (...texts: string[]): Message[] => texts.map((value) => ({ value }));

async function start(t: Test, partitions = 1, queueArguments = {}) {
  const fixture = await startFixture(t);
  await fixture.createTopic('orders', partitions);
  await fixture.fanout('x', 'q', queueArguments);
  return fixture;
}

t.test('a record arrives with its key, headers and properties, and the routing key can be fixed', async (t) => {
  const { channel, send, define, receive, api } = await start(t);
  await channel.assertQueue('eu');
  await channel.bindQueue('eu', 'amq.topic', 'eu.*');
  await send('orders', [{ key: 'eu.old', value: 'before' }]);
  await define('by-key', { topic: 'orders', exchange: 'amq.topic' });
  await define('fixed', { topic: 'orders', exchange: '', 'routing-key': 'q', start: 'earliest' });
  const headers = { trace: 'abc', 'amqp.content-type': 'text/plain', 'amqp.user-id': 'admin', CC: 'eu.cc' };
  await send('orders', [
    { key: 'us.new', value: 'elsewhere' },
    { key: 'eu.new', value: 'after', headers },
  ]);
  const [message] = await receive('eu', 1);
  t.equal(message.content.toString(), 'after');
  t.hasStrict(message.fields, { exchange: 'amq.topic', routingKey: 'eu.new' });
  t.hasStrict(message.properties, { contentType: 'text/plain', deliveryMode: 2, headers: { trace: 'abc' } });
  t.equal(message.properties.userId, undefined);
  t.match(message.properties.headers['x-forwarded-from'], /^[0-9a-f]{12}$/);
  const all = await receive('q', 3);
  t.strictSame(bodies(all), ['before', 'elsewhere', 'after']);
  t.hasStrict(all[0].fields, { exchange: '', routingKey: 'q' });
  const status = await api.until('/forwarders/%2F/by-key', ({ backlog }) => backlog === 0);
  t.hasStrict(status, { state: 'running', namespace: 'public/default', forwarded: 1, unroutable: 1, last_error: null });
});

t.test('every partition keeps its order, and an added one is read from its beginning', async (t) => {
  const { send, define, receive, admin } = await start(t, 20);
  await define('f', { topic: 'orders', exchange: 'x' });
  const sendTo = (partition: number, count: number) =>
    send(
      'orders',
      range(count).map((index) => ({ partition, key: `${partition}`, value: `${index}` })),
    );
  const counts = range(21).map((partition) => (partition % 10 === 0 ? 600 : 5));
  await Promise.all(range(20).map((partition) => sendTo(partition, counts[partition])));
  await admin.createPartitions({ topicPartitions: [{ topic: 'orders', count: 21 }] });
  await sendTo(20, counts[20]);
  const all = await receive('q', 3 * 600 + 18 * 5);
  t.strictSame(
    counts.map((_, partition) => bodies(all.filter(({ fields }) => fields.routingKey === `${partition}`))),
    counts.map((count) => range(count).map(String)),
  );
});

t.test('only committed records are forwarded', async (t) => {
  const { kafka, define, receive } = await start(t);
  await define('f', { topic: 'orders', exchange: 'x' });
  const producer = await kafka.producer(t, { transactionalId: 'id', idempotent: true, maxInFlightRequests: 1 });
  for (const outcome of ['abort', 'commit'] as const) {
    const transaction = await producer.transaction();
    await transaction.send({ topic: 'orders', messages: values(outcome) });
    await transaction[outcome]();
  }
  t.strictSame(bodies(await receive('q', 1)), ['commit']);
});

t.test('it waits for its topic, its exchange and a binding, and follows them when they are made again', async (t) => {
  const { channel, send, define, receive, api, admin, createTopic } = await start(t);
  const waitsFor = (reason: RegExp, backlog: number) =>
    api.until('/forwarders/%2F/f', (it) => it.state === 'waiting' && reason.test(it.reason) && it.backlog === backlog);
  await define('f', { topic: 'late', exchange: 'later' });
  for (const round of ['first', 'second']) {
    await waitsFor(/no topic 'late'/, 0);
    await createTopic('late');
    await send('late', values(round));
    await waitsFor(/no exchange 'later'/, 1);
    await channel.assertExchange('later', 'fanout');
    await waitsFor(/has no bindings/, 1);
    await channel.bindQueue('q', 'later', '');
    t.strictSame(bodies(await receive('q', 1)), [round]);
    await channel.deleteExchange('later');
    await admin.deleteTopics({ topics: ['late'] });
  }
  t.hasStrict(await waitsFor(/no topic/, 0), { forwarded: 2, unroutable: 0 });
});

t.test('a full queue holds it back, with nothing lost, overtaken or given twice to the others', async (t) => {
  const full = { 'x-max-length-bytes': 6, 'x-overflow': 'reject-publish' };
  const { channel, send, define, receive, api } = await start(t, 1, full);
  await channel.assertQueue('roomy');
  await channel.bindQueue('roomy', 'x', '');
  const sent = ['1111', '2222', '3', '4'];
  await send('orders', values(...sent));
  await define('f', { topic: 'orders', exchange: 'x', start: 'earliest' });
  const stuck = await api.until('/forwarders/%2F/f', ({ state }) => state === 'retrying');
  t.match(stuck, { backlog: 3, forwarded: 1, reason: /queue 'q'.* is full/, last_error: /is full/ });
  await api.until('/forwarders/%2F/f', (it) => it.last_error_at > stuck.last_error_at);
  t.strictSame(bodies(await receive('q', 4)), sent);
  await api.until('/forwarders/%2F/f', ({ state, backlog }) => state === 'running' && backlog === 0);
  t.strictSame(bodies(await receive('roomy', 4)), sent);
});

t.test('it keeps its place over a restart and a change, and loses it when deleted', async (t) => {
  const dataDir = t.testdir();
  const first = await startFixture(t, { dataDir });
  await first.createTopic('orders');
  await first.fanout('x', 'q');
  await first.send('orders', values('too early'));
  await first.define('f', { topic: 'orders', exchange: 'x' });
  await first.send('orders', values('a'));
  await first.api.until('/forwarders/%2F/f', ({ forwarded }) => forwarded === 1);
  await first.define('f', { topic: 'orders', exchange: 'missing' });
  await first.send('orders', values('b'));
  await first.broker.stop();

  const { define, receive, api, send, broker } = await startFixture(t, { dataDir });
  await api.until('/forwarders/%2F/f', ({ backlog }) => backlog === 1);
  await define('f', { topic: 'orders', exchange: 'x', start: 'earliest' });
  t.strictSame(bodies(await receive('q', 2)), ['a', 'b']);
  await api.delete('/parameters/forwarder/%2F/f');
  await send('orders', values('missed'));
  await define('f', { topic: 'orders', exchange: 'x' });
  await send('orders', values('c'));
  t.strictSame(bodies(await receive('q', 1)), ['c']);
  await broker.stop();
});

t.test('definitions are checked, listed, and removed with their virtual host', async (t) => {
  const { api, send } = await start(t);
  const route = path`/parameters/forwarder/${'a b'}/${'f/1'}`;
  const put = (value: unknown) => api.request('PUT', route, { value });
  const good = { topic: 'orders', exchange: 'amq.fanout' };
  t.equal((await put(good)).status, 404);
  await api.put('/vhosts/a%20b');
  const refusals: [unknown, RegExp][] = [
    [undefined, /key_missing,value/],
    ['text', /must be an object/],
    [{ topic: 'orders' }, /key_missing,exchange/],
    [{ ...good, topic: 'a/b' }, /Topic name is invalid/],
    [{ ...good, start: 'first' }, /latest or earliest/],
    [{ ...good, strat: 'earliest' }, /takes only/],
    [{ ...good, 'routing-key': 'k'.repeat(256) }, /longer than 255/],
  ];
  for (const [value, reason] of refusals) t.match(await put(value), { status: 400, body: { reason } });
  t.strictSame([(await put(good)).status, (await put(good)).status], [201, 204]);
  const parameter = { vhost: 'a b', component: 'forwarder', name: 'f/1', value: { ...good, start: 'latest' } };
  t.strictSame(await api.get(route), parameter);
  for (const list of ['', '/forwarder', '/forwarder/a%20b']) {
    t.strictSame(await api.get(`/parameters${list}`), [parameter]);
  }
  t.strictSame(await api.get('/parameters/forwarder/%2F'), []);
  await send('orders', values("another host's"));
  t.match(await api.get('/forwarders'), [{ namespace: 'amqp/a=20b', state: 'waiting', reason: /no topic/ }]);
  await api.delete('/vhosts/a%20b');
  await api.put('/vhosts/a%20b');
  t.strictSame(await api.get('/forwarders'), []);
  t.equal((await api.request('DELETE', route)).status, 404);
});

t.test('defining one takes the policymaker tag, read on the topic and write on the exchange', async (t) => {
  const { api } = await start(t);
  const user = api.as('u', 'secret');
  const attempt = async (tags: string, read: string, write: string) => {
    await api.put('/users/u', { password: 'secret', tags });
    await api.put('/permissions/%2F/u', { configure: '', read, write });
    const value = { topic: 'orders', exchange: 'x' };
    return (await user.request('PUT', '/parameters/forwarder/%2F/f', { value })).status;
  };
  t.equal(await attempt('policymaker', '^other$', '.*'), 401);
  t.equal(await attempt('policymaker', '.*', '^other$'), 401);
  t.equal(await attempt('policymaker', '^orders$', '^x$'), 201);
  t.equal(await attempt('management', '.*', '.*'), 401);
  t.equal((await user.request('DELETE', '/parameters/forwarder/%2F/f')).status, 401);
  t.equal((await user.get('/forwarders')).length, 1);
  await api.delete('/permissions/%2F/u');
  t.strictSame(await user.get('/forwarders'), []);
});

t.test('an export carries forwarders, and an import starts them after every binding is made', async (t) => {
  const source = await start(t);
  const keys = range(200).map(String);
  for (const key of keys) await source.channel.bindQueue('q', 'amq.direct', key);
  await source.define('f', { topic: 'orders', exchange: 'amq.direct', start: 'earliest' });
  const exported = await source.api.get('/definitions');

  const { api, createTopic, send, receive } = await startFixture(t);
  await createTopic('orders');
  await send('orders', keys.map((key) => ({ key, value: key })).reverse());
  t.equal((await api.request('POST', '/definitions', exported)).status, 204);
  t.strictSame(await api.get('/parameters'), await source.api.get('/parameters'));
  t.strictSame(bodies(await receive('q', keys.length)), keys.toReversed());
  const bad = { parameters: [{ ...exported.parameters[0], value: { topic: 'orders' } }] };
  t.match((await api.request('POST', '/definitions', bad)).body.reason, /parameters\[0\] 'f'.*nothing was imported/);
});

t.test('a record that a joined topic refuses is named, and holds its partition until an operator acts', async (t) => {
  const { send, define, receive, api, admin, fanout } = await start(t);
  const cleanup = (value: string) => [{ name: 'cleanup.policy', value }];
  await admin.createTopics({ topics: [{ topic: 'latest', configEntries: cleanup('compact') }] });
  await fanout('x', 'joined', { 'x-topic': 'latest' });
  await define('f', { topic: 'orders', exchange: 'x' });
  const stopsAt = (offset: number) =>
    api.until('/forwarders/%2F/f', ({ state, reason }) => state === 'retrying' && reason.includes(`offset ${offset} `));
  await send('orders', [{ key: 'k', value: 'keyed' }, ...values('skipped', 'kept')]);
  t.match(await stopsAt(1), { backlog: 2, reason: /of partition 0 is refused: topic 'latest' is compacted/ });
  await admin.deleteTopicRecords({ topic: 'orders', partitions: [{ partition: 0, offset: '2' }] });
  await stopsAt(2);
  await admin.alterConfigs({
    resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: 'latest', configEntries: cleanup('delete') }],
  });
  await api.until('/forwarders/%2F/f', ({ state, backlog }) => state === 'running' && backlog === 0);
  t.strictSame(bodies(await receive('joined', 2)), ['keyed', 'kept']);
  t.strictSame(bodies(await receive('q', 3)), ['keyed', 'skipped', 'kept'], 'another queue gets each once');
});
