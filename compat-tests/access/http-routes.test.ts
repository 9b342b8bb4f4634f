import t from 'tap';
import { ROUTES } from '../../protocols/amqp/management/routes.ts';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { everywhere, startGuarded } from './test-support/guarded-broker.ts';

const lines = (text: string): string[] => text.trim().split(/\s*[\n,]\s*/);

/** The least that each route takes. */
const ROWS = {
  /** The tag `management`. Its answer has nothing of other users' virtual hosts and connections. */
  tag: lines(`
    GET /overview, GET /cluster-name, GET /whoami, GET /vhosts, GET /connections, GET /channels, GET /consumers
    GET /connections/username/{user}, DELETE /connections/username/{user}
    GET /exchanges, GET /queues, GET /queues/detailed, GET /bindings, GET /policies, GET /operator-policies, GET /forwarders
    GET /health/checks/alarms, GET /health/checks/local-alarms, GET /health/checks/virtual-hosts
    GET /health/checks/is-in-service, GET /health/checks/ready-to-serve-clients, GET /health/checks/metadata-store/initialized
    GET /health/checks/port-listener/{port}, GET /health/checks/protocol-listener/{protocols}
    GET /health/checks/node-is-quorum-critical`),
  /** Also any permission in the virtual host. */
  admission: lines(`
    GET /vhosts/{vhost}/connections, GET /vhosts/{vhost}/channels, GET /consumers/{vhost}, GET /aliveness-test/{vhost}
    GET /exchanges/{vhost}, GET /exchanges/{vhost}/{name}, GET /queues/{vhost}, GET /queues/{vhost}/{name}
    GET /bindings/{vhost}, GET /queues/{vhost}/{name}/bindings
    GET /exchanges/{vhost}/{name}/bindings/source, GET /exchanges/{vhost}/{name}/bindings/destination
    GET /bindings/{vhost}/e/{source}/q/{destination}, GET /bindings/{vhost}/e/{source}/q/{destination}/{properties_key}
    GET /bindings/{vhost}/e/{source}/e/{destination}, GET /bindings/{vhost}/e/{source}/e/{destination}/{properties_key}
    GET /policies/{vhost}, GET /operator-policies/{vhost}, GET /forwarders/{vhost}, GET /forwarders/{vhost}/{name}`),
  /** Also a permission that matches what it names. */
  permission: lines(`
    PUT /exchanges/{vhost}/{name}, DELETE /exchanges/{vhost}/{name}, POST /exchanges/{vhost}/{name}/publish
    PUT /queues/{vhost}/{name}, DELETE /queues/{vhost}/{name}, DELETE /queues/{vhost}/{name}/contents
    POST /queues/{vhost}/{name}/get
    POST /bindings/{vhost}/e/{source}/q/{destination}, DELETE /bindings/{vhost}/e/{source}/q/{destination}/{properties_key}
    POST /bindings/{vhost}/e/{source}/e/{destination}, DELETE /bindings/{vhost}/e/{source}/e/{destination}/{properties_key}`),
  policymaker: lines(`
    GET /policies/{vhost}/{name}, PUT /policies/{vhost}/{name}, DELETE /policies/{vhost}/{name}
    GET /operator-policies/{vhost}/{name}, GET /parameters, GET /parameters/forwarder, GET /parameters/forwarder/{vhost}
    GET /parameters/forwarder/{vhost}/{name}, PUT /parameters/forwarder/{vhost}/{name}
    DELETE /parameters/forwarder/{vhost}/{name}`),
  monitoring: lines(`
    GET /nodes, GET /nodes/{name}, GET /connections/{connection}, GET /connections/{connection}/channels, GET /channels/{name}`),
  administrator: lines(`
    PUT /cluster-name, GET /vhosts/{vhost}, PUT /vhosts/{vhost}, DELETE /vhosts/{vhost}, DELETE /connections/{connection}
    PUT /operator-policies/{vhost}/{name}, DELETE /operator-policies/{vhost}/{name}
    GET /users, GET /users/without-permissions, POST /users/bulk-delete, GET /users/{user}, PUT /users/{user}, DELETE /users/{user}
    GET /users/{user}/tokens, POST /users/{user}/tokens, DELETE /users/{user}/tokens/{id}
    GET /permissions, GET /vhosts/{vhost}/permissions, GET /users/{user}/permissions
    GET /permissions/{vhost}/{user}, PUT /permissions/{vhost}/{user}, DELETE /permissions/{vhost}/{user}
    GET /definitions, POST /definitions, GET /definitions/{vhost}, POST /definitions/{vhost}
    POST /migration/definitions, GET /migration/queues/{vhost}/{name}, POST /migration/queues/{vhost}/{name}
    POST /migration/queues/{vhost}/{name}/receipt`),
};
const ALL = Object.values(ROWS).flat();

/** Valid for every route that takes a body. */
const BODY = {
  ...{ name: 'n', tags: 'administrator', users: ['admin'], ...everywhere('.*'), type: 'fanout', queues: [] },
  ...{ routing_key: '', properties: {}, payload: 'x', payload_encoding: 'string' },
  ...{ ackmode: 'ack_requeue_false', count: 1, encoding: 'auto' },
  ...{ pattern: '^$', definition: { 'max-length': 1 }, value: { topic: 'hidden', exchange: 'hidden' } },
};

const broker = await startGuarded(t);
const admin = broker.api();
const channel = await (await broker.amqp()).createConfirmChannel();
await channel.assertQueue('hidden', { durable: false });
await channel.consume((await channel.assertQueue('hidden-too')).queue, () => {});
await channel.assertExchange('hidden', 'fanout', { durable: false });
await channel.bindQueue('hidden', 'hidden', '');
await channel.bindExchange('hidden', 'hidden', '');
channel.sendToQueue('hidden', Buffer.from('x'));
await channel.waitForConfirms();
for (const kind of ['policies', 'operator-policies', 'parameters/forwarder'])
  await admin.put(`/${kind}/%2F/hidden`, BODY);
const [{ name: channelName, node, connection_details }] = await admin.get('/channels');
const PARAMETERS = {
  ...{ vhost: '/', user: 'admin', connection: connection_details.name, properties_key: '~', protocols: 'amqp' },
  ...{ id: (await admin.post('/users/admin/tokens', {})).id, port: new URL(broker.endpoints.amqp).port },
};

await broker.setUser('untagged', everywhere('.*'));
await broker.setUser('outsider', { tags: ['management'] });
await broker.setUser('outside-policymaker', { tags: ['policymaker'] });
for (const user of ['outsider', 'outside-policymaker']) await broker.view.users.deletePermission(user, '/');
await broker.setUser('insider', { tags: ['management'] });
await broker.setUser('monitor', { tags: ['monitoring'] });
await broker.setUser('deputy', { tags: ['monitoring', 'policymaker'], ...everywhere('.*') });
const definitions = await admin.get('/definitions');

function request(client: ManagementClient, row: string, headers = {}) {
  const [method, pattern] = row.split(' ');
  const name = { '/channels/{name}': channelName, '/nodes/{name}': node }[pattern] ?? 'hidden';
  const path = pattern.replaceAll(/\{(\w+)\}/g, (_, key) => encodeURIComponent(PARAMETERS[key] ?? name));
  return client.request(method, path, ['PUT', 'POST'].includes(method) ? BODY : undefined, headers);
}

t.test('every route has one row', async (t) => {
  t.strictSame(ALL.toSorted(), ROUTES.map(({ method, path }) => `${method} ${path}`).sort());
});

t.test('every route asks a client that has not logged in to do so', async (t) => {
  const guest = new ManagementClient(broker.endpoints.http);
  const check = async (row: string): Promise<void> => {
    for (const headers of [{ authorization: '' }, {}]) {
      t.match(await request(guest, row, headers), { status: 401, headers: { 'www-authenticate': /^Basic/ } }, row);
    }
  };
  await Promise.all(ALL.map(check));
});

const { tag, admission, permission, policymaker, monitoring, administrator } = ROWS;
const REFUSED: Record<string, string[]> = {
  untagged: ALL,
  outsider: [admission, permission, policymaker, monitoring, administrator].flat(),
  'outside-policymaker': policymaker.filter((row) => row.includes('{vhost}')),
  insider: [permission, policymaker, monitoring, administrator].flat(),
  monitor: [permission, policymaker].flat(),
  deputy: administrator,
};
for (const [user, rows] of Object.entries(REFUSED)) {
  t.test(`${user} is refused what takes more`, async (t) => {
    for (const row of rows) {
      const { status, body } = await request(broker.api(user), row);
      // As in RabbitMQ, a publish is refused as its channel would have been.
      t.match(`${status} ${body.error} ${body.reason}`, /^401 not_authorised|^400 bad_request 403 ACCESS_REFUSED/, row);
    }
  });
}

t.test('the least that a row names is enough to look, and an outsider sees nothing', async (t) => {
  const reads = (rows: string[]): string[] => rows.filter((row) => row.startsWith('GET'));
  const cases = { insider: admission, monitor: monitoring, deputy: policymaker, admin: administrator };
  for (const [user, rows] of Object.entries(cases)) {
    for (const row of reads(rows)) t.equal((await request(broker.api(user), row)).status, 200, row);
  }
  for (const row of tag) {
    const { status, body } = await request(broker.api('outsider'), row);
    t.ok(status < 300 && !/hidden|admin| -> /.test(JSON.stringify(body)), row);
  }
});

t.test('none of that has changed anything', async (t) => {
  t.strictSame(await admin.get('/definitions'), definitions);
  t.equal((await admin.get('/users/admin/tokens')).length, 1);
  t.equal((await channel.checkQueue('hidden')).messageCount, 1);
});
