import { once } from 'node:events';
import { request } from 'node:http';
import amqplib from 'amqplib';
import t from 'tap';
import { ITEMS_PER_TURN } from '../../../broker/in-turns.ts';
import { ManagementClient } from '../../../compat-tests/amqp/test-support/management-client.ts';
import { startBroker } from '../../../src/index.ts';
import { Queue } from '../queues/queue.ts';

async function start(t, options = {}) {
  const broker = await startBroker({ logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  return { broker, api: new ManagementClient(broker.endpoints.http) };
}

const queue = (name, fields = {}) => ({ name, vhost: '/', durable: true, ...fields });
const names = (items) => items.map(({ name }) => name);
const publish = (api, payload, fields = {}) =>
  api.request('POST', '/exchanges/%2F/amq.default/publish', {
    routing_key: 'q',
    properties: { delivery_mode: 2 },
    payload,
    payload_encoding: 'string',
    ...fields,
  });

t.test('what the API did survives a restart, and queues that nobody has opened are counted', async (t) => {
  const dataDir = t.testdir();
  const first = await start(t, { dataDir });
  await first.api.put('/cluster-name', { name: 'shop' });
  await first.api.put('/queues/%2F/q', { durable: true });
  for (const payload of ['a', 'bc']) await publish(first.api, payload);
  await first.api.post('/queues/%2F/q/get', { count: 1, ackmode: 'ack_requeue_false', encoding: 'auto' });
  await first.broker.stop();

  const { broker, api } = await start(t, { dataDir });
  t.hasStrict(await api.get('/queues'), [{ name: 'q', messages: 1, message_bytes: 2 }]);
  t.hasStrict(await api.get('/overview'), { cluster_name: 'shop', queue_totals: { messages: 1 } });
  const connection = await amqplib.connect(broker.endpoints.amqp);
  t.equal(connection.connection.serverProperties.cluster_name, 'shop');
  await connection.close();
  await broker.stop();
});

t.test('a listing and an export that take several turns are whole', async (t) => {
  const { api } = await start(t);
  const queues = Array.from({ length: 2 * ITEMS_PER_TURN + 1 }, (_, index) => queue(`q${1000 + index}`));
  await api.post('/definitions', { queues });
  t.same(names(await api.get('/queues')), names(queues));
  t.same(names((await api.get('/definitions')).queues).sort(), names(queues));
});

t.test('an import names what it leaves out', async (t) => {
  const { api } = await start(t);
  await api.put('/queues/%2F/old', { durable: false });
  const { status, body } = await api.request('POST', '/definitions', {
    users: [{ name: 'u', tags: '', password_hash: 'AAAA', hashing_algorithm: 'rabbit_password_hashing_bcrypt' }],
    topic_permissions: [{ user: 'u', vhost: '/', exchange: 'amq.topic', write: '.*', read: '.*' }],
    global_parameters: [{ name: 'cluster_tags', value: [] }],
    parameters: [{ name: 's', vhost: '/', component: 'shovel', value: {} }],
    queues: [queue('old'), queue('new')],
    Exchanges: [{ name: 'e' }],
  });
  t.equal(status, 200);
  t.equal(body.skipped.length, 5);
  t.match(body.skipped, [
    /^users\[0\] 'u': its password/,
    /^topic_permissions\[0\]/,
    /^parameters\[0\] 's': shovel/,
    /^Exchanges: no such section/,
    /^queues\[0\] 'old': it exists already, and differs.*'durable'/,
  ]);
  t.hasStrict(await api.get('/queues'), [{ name: 'new' }, { name: 'old', durable: false }]);
});

t.test('a malformed entry is named, and nothing is imported', async (t) => {
  const { api } = await start(t);
  const reason = async (file) => (await api.request('POST', '/definitions', file)).body.reason;
  t.match(
    await reason({ queues: [queue('a'), queue('b', { durable: 'yes' })] }),
    "queues[1] 'b': durable must be true or false; nothing was imported",
  );
  t.match(await reason({ queues: [{ name: 'a' }] }), /names no vhost/);
  t.match(await reason({ name: 'package' }), /not a definitions file/);
  t.same(await api.get('/queues'), []);
});

t.test('definitions can be sent as the file of a form', async (t) => {
  const { api } = await start(t);
  const body = new FormData();
  body.set('file', new Blob([Buffer.from(`\ufeff${JSON.stringify({ queues: [queue('é')] })}`, 'utf16le')]), 'a.json');
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  t.equal((await fetch(`${api.url}/api/definitions`, { method: 'POST', headers, body })).status, 204);
  t.same(names(await api.get('/queues')), ['é']);
});

t.test("guest is refused under another site's name, which a page could point at this machine", async (t) => {
  const { api } = await start(t);
  await api.put('/users/u', { password: 'p', tags: 'management' });
  const status = async (client, host) => (await client.request('GET', '/whoami', undefined, { host })).status;
  t.equal(await status(api, 'site.example:15672'), 401);
  t.equal(await status(api.as('u', 'p'), 'site.example:15672'), 200);
  for (const host of ['localhost:15672', '[::1]:15672']) t.equal(await status(api, host), 200);
});

t.test('an alarm fails the health check and refuses publishing', async (t) => {
  const { broker, api } = await start(t, { dataDir: t.testdir(), diskFreeLimit: '1000TB' });
  t.hasStrict(await api.request('GET', '/health/checks/alarms'), {
    status: 503,
    body: { alarms: [{ resource: 'disk' }] },
  });
  t.hasStrict(await api.get('/nodes'), [{ disk_free_alarm: true, mem_alarm: false }]);
  t.equal((await publish(api, 'a')).status, 503);
  await broker.stop();
});

t.test('what AMQP could not carry is refused', async (t) => {
  const { api } = await start(t);
  const long = 'é'.repeat(128);
  t.equal((await api.request('PUT', `/queues/%2F/${encodeURIComponent(long)}`, {})).status, 400);
  t.equal((await api.request('GET', '/queues/%2F/%ff')).status, 400);
  t.equal((await api.request('PUT', '/queues/%2F/q', Buffer.alloc(2 << 20, ' '))).status, 413);
  const properties = [
    { priority: 256 },
    { message_id: long },
    { headers: { [long]: 1 } },
    { headers: { a: 'x'.repeat(1 << 17) } },
  ];
  const cases = [
    { routing_key: long },
    { payload_encoding: 'base64' },
    ...properties.map((each) => ({ properties: each })),
  ];
  for (const fields of cases) t.equal((await publish(api, 'not base64!', fields)).status, 400);
});

t.test('an administrator who is deleted while sending a body changes nothing', async (t) => {
  const { api } = await start(t);
  await api.put('/users/leaver', { password: 'p', tags: 'administrator' });
  const headers = { expect: '100-continue' };
  const slow = request(`${api.url}/api/users/heir`, { method: 'PUT', auth: 'leaver:p', agent: false, headers });
  await once(slow, 'continue');
  await api.delete('/users/leaver');
  const [response] = await once(slow.end(JSON.stringify({ password: 'p', tags: 'administrator' })), 'response');
  t.equal(response.resume().statusCode, 401);
  t.same(names(await api.get('/users')), ['guest']);
});

t.test('a delayed exchange shows how many messages wait in it', async (t) => {
  const { api } = await start(t);
  await api.put('/exchanges/%2F/later', { type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } });
  const message = {
    routing_key: '',
    properties: { headers: { 'x-delay': 600_000 } },
    payload: '',
    payload_encoding: 'string',
  };
  await api.post('/exchanges/%2F/later/publish', message);
  t.equal((await api.get('/exchanges/%2F/later')).messages_delayed, 1);
  t.notOk('messages_delayed' in (await api.get('/exchanges/%2F/amq.direct')));
});

t.test('queues are opened only for a request that shows or sorts by what is in them', async (t) => {
  const { api } = await start(t);
  await api.post('/definitions', { queues: [queue('a'), queue('q')] });
  await publish(api, 'm');
  const openings = t.capture(Queue.prototype, 'open', Queue.prototype.open);
  t.same(
    await api.get('/queues?columns=name,consumers'),
    ['a', 'q'].map((name) => ({ name, consumers: 0 })),
  );
  for (const route of ['/vhosts?columns=name', '/overview?columns=object_totals', '/queues?disable_stats=true'])
    await api.get(route);
  t.same(openings(), []);
  t.same(names(await api.get('/queues?columns=name&sort=messages&sort_reverse=true')), ['q', 'a']);
  t.equal(openings().length, 2);
  t.same(await api.get('/queues/%2F/q?columns=state'), { state: 'running' });
  t.same(await api.get('/overview?columns=queue_totals.messages'), { queue_totals: { messages: 1 } });
});
