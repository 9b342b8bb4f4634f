import { once } from 'node:events';
import t from 'tap';
import { documentedDifference } from '../../support/target.ts';
import { useAmqp } from '../test-support/fixture.ts';
import { LOGIN } from '../test-support/login.ts';
import { managedHost, managedUser, refusal } from '../test-support/managed-host.ts';
import { path } from '../test-support/management-client.ts';

const amqp = await useAmqp(t);
const ALL = { configure: '.*', write: '.*', read: '.*' };

t.test('a login needs the right password and a tag', async (t) => {
  const api = amqp.management;
  const { name, client } = await managedUser(t, api, '');
  t.same(refusal(await client.request('GET', '/whoami')), [401, 'not_authorised', 'Not management user']);
  t.same(refusal(await api.as(name, 'wrong').request('GET', '/whoami')), [401, 'not_authorized', 'Not_Authorized']);
  const anonymous = await fetch(`${api.url}/api/overview`);
  t.same([anonymous.status, anonymous.headers.get('www-authenticate')], [401, 'Basic realm="RabbitMQ Management"']);
  t.hasStrict(await api.get('/whoami'), { name: LOGIN.username, tags: ['administrator'] });
  t.equal((await api.request('GET', '/nothing')).status, 404);
  t.equal((await api.request('POST', '/overview', {})).status, 405);
});

t.test('each tag opens its own routes', async (t) => {
  const { api, vhost } = await managedHost(t, amqp);
  const foreign = await api.virtualHost(t);
  const policy = { pattern: 'x', definition: { 'max-length': 1 } };
  const requests = [
    ['GET', `/queues/${vhost}`],
    ['PUT', `/policies/${vhost}/p`, policy],
    ['GET', '/nodes'],
    ['GET', `/queues/${foreign}`],
    ['GET', '/users'],
    ['GET', `/definitions/${vhost}`],
    ['PUT', `/operator-policies/${vhost}/p`, policy],
    ['PUT', `/policies/${foreign}/p`, policy],
    ['PUT', `/queues/${foreign}/q`, {}],
  ];
  const expected = {
    management: 'y--------',
    policymaker: 'yy-------',
    monitoring: 'y-y------',
    administrator: 'yyyyyyyy-',
  };
  for (const [tag, allowed] of Object.entries(expected)) {
    const { name, client } = await managedUser(t, api, tag);
    await api.put(`/permissions/${vhost}/${name}`, ALL);
    let outcomes = '';
    for (const request of requests) {
      const { status } = await client.request(...request);
      outcomes += status < 300 ? 'y' : status === 401 ? '-' : status;
    }
    t.equal(outcomes, allowed, tag);
    if (tag === 'management')
      t.same(
        (await client.get('/vhosts')).map((host) => host.name),
        [vhost],
      );
  }
});

t.test("a user's permissions hold in the API as in AMQP", async (t) => {
  const { api, vhost, declare, status } = await managedHost(t, amqp);
  const { name, client } = await managedUser(t, api, 'management');
  await declare('theirs');
  const route = `/permissions/${vhost}/${name}`;
  const own = { configure: '^own', write: '^own', read: '^own' };
  t.same([await status('PUT', route, own), await status('PUT', route, own)], [201, 204]);
  t.strictSame(await api.get(`/users/${name}/permissions`), [{ user: name, vhost, ...own }]);
  t.same((await api.get(`/vhosts/${vhost}/permissions`)).map(({ user }) => user).sort(), [LOGIN.username, name].sort());
  const attempt = async (...request) => (await client.request(...request)).status;
  t.equal(await attempt('PUT', `/queues/${vhost}/own`, { durable: true }), 201);
  t.equal(await attempt('PUT', `/queues/${vhost}/own2`, { arguments: { 'x-dead-letter-exchange': 'amq.topic' } }), 401);
  t.equal(await attempt('PUT', `/exchanges/${vhost}/theirs`, { type: 'direct' }), 401);
  t.equal(await attempt('DELETE', `/queues/${vhost}/theirs`), 401);
  t.equal(await attempt('DELETE', `/queues/${vhost}/theirs/contents`), 401);
  t.equal(
    await attempt('POST', `/queues/${vhost}/theirs/get`, { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' }),
    401,
  );
  t.equal(await attempt('POST', `/bindings/${vhost}/e/amq.topic/q/own`, {}), 401);
  const message = { routing_key: 'own', properties: {}, payload: '', payload_encoding: 'string' };
  t.equal(await attempt('POST', `/exchanges/${vhost}/amq.default/publish`, message), 400);

  t.equal(await status('PUT', route, { ...own, read: '(' }), 400);
  t.same(refusal(await api.request('PUT', `${route}-no`, own)), [400, 'bad_request', 'vhost_or_user_not_found']);
  t.same([await status('DELETE', route), await status('GET', route)], [204, 404]);
  t.equal(await attempt('GET', `/queues/${vhost}`), 401);
});

t.test("a user's hash logs another user in, and users are deleted", async (t) => {
  const api = amqp.management;
  const [first, second] = [await managedUser(t, api, 'management, monitoring'), await managedUser(t, api, '')];
  const stored = await api.get(`/users/${first.name}`);
  t.hasStrict(stored, { tags: ['management', 'monitoring'], hashing_algorithm: 'rabbit_password_hashing_sha256' });
  await api.put(`/users/${second.name}`, { tags: ['management'] });
  t.equal((await second.client.request('GET', '/whoami')).status, 401, 'put without a password');
  await api.put(`/users/${second.name}`, stored);
  t.equal((await second.client.get('/whoami')).name, second.name);
  t.same(refusal(await api.request('PUT', `/users/${second.name}`, { password: 'p' })), [
    400,
    'bad_request',
    'tags_not_present',
  ]);
  t.ok((await api.get('/users/without-permissions')).some(({ name }) => name === first.name));
  await api.delete(`/users/${first.name}`);
  await api.post('/users/bulk-delete', { users: [second.name] });
  for (const { name } of [first, second]) t.equal((await api.request('GET', `/users/${name}`)).status, 404);
});

t.test('connections and channels are listed for those who may see them, and closed', async (t) => {
  const { api, vhost } = await managedHost(t, amqp);
  const connection = await amqp.connect(t, { vhost, heartbeat: 30 }, { clientProperties: { connection_name: 'mine' } });
  await (await connection.createConfirmChannel()).prefetch(7);
  const [listed] = await api.until(`/vhosts/${vhost}/connections`, ([first]) => first?.channels === 1);
  t.hasStrict(listed, {
    vhost,
    user: LOGIN.username,
    user_provided_name: 'mine',
    state: 'running',
    timeout: 30,
    protocol: 'AMQP 0-9-1',
  });
  const route = path`/connections/${listed.name}`;
  t.hasStrict(await api.get(route), { port: Number(amqp.url.port), client_properties: { product: 'amqplib' } });
  const [channel] = await api.until(`${route}/channels`, ([first]) => first?.prefetch_count === 7);
  t.hasStrict(channel, {
    name: `${listed.name} (1)`,
    number: 1,
    confirm: true,
    transactional: false,
    consumer_count: 0,
  });
  t.hasStrict(await api.get(path`/channels/${channel.name}`), { connection_details: { name: listed.name } });

  const [other, monitor] = [await managedUser(t, api, 'management'), await managedUser(t, api, 'monitoring')];
  t.same([await other.client.get('/connections'), await other.client.get('/channels')], [[], []]);
  t.equal((await other.client.request('DELETE', route)).status, 401);
  t.equal((await monitor.client.get(route)).name, listed.name);
  t.equal((await monitor.client.request('DELETE', route)).status, 401);

  const closed = once(connection, 'close');
  t.equal((await api.request('DELETE', route, undefined, { 'x-reason': 'a test' })).status, 204);
  t.match((await closed)[0].message, /320.*a test/);
  await api.until(`/vhosts/${vhost}/connections`, (all) => all.length === 0);
});

t.test("a request that another site's page makes is refused", async (t) => {
  const { api, vhost } = await managedHost(t, amqp);
  const put = async (headers) =>
    (await api.request('PUT', `/exchanges/${vhost}/e`, { type: 'direct' }, headers)).status;
  t.equal(await put({ origin: api.url }), 201);
  t.equal(await put({ 'sec-fetch-site': 'same-origin' }), 204);
  for (const headers of [{ origin: 'https://site.example' }, { origin: 'null' }, { 'sec-fetch-site': 'same-site' }]) {
    t.equal(await put(headers), documentedDifference({ headrace: 403, reference: 204 }));
  }
});
