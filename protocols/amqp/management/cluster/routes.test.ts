import amqplib from 'amqplib';
import t from 'tap';
import { ManagementClient } from '../../../../compat-tests/amqp/test-support/management-client.ts';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { startBroker } from '../../../../src/index.ts';
import { InProcessCluster } from '../../../../src/test-support/in-process-cluster.ts';
import { findRoute } from '../router.ts';
import { ROUTES } from '../routes.ts';

const cluster = await InProcessCluster.start(3);
const single = await startBroker({ logLevel: 'silent' });
t.teardown(() => Promise.all([cluster.stop(), single.stop()]));

const ownerOf = (vhost) => cluster.ownerOf(`amqp:${vhost}`);
const hostOn = (member) =>
  Array.from({ length: 99 }, (_, index) => `v${index}`).find((name) => ownerOf(name) === member);
const [A, B, NEAR] = cluster.members.map(hostOn);
const entrance = ownerOf(NEAR);

/** These differ from one broker, or one moment, to the next. */
const VARYING =
  /^(node|cluster_state|listeners|rate|(peer_)?port|ports|connected_at|(recv|send)_oct|password_hash|salt|(stored|server)_key)$/;
const withoutVarying = (body) =>
  JSON.parse(
    JSON.stringify(body, (key, value) => (VARYING.test(key) ? undefined : value)).replace(/127.0.0.1:\d+/g, 'ADDRESS'),
  );
const inOrder = (items) => items.toSorted((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));
const sectionsInOrder = (file) =>
  Object.entries(file).map(([name, value]) => [name, Array.isArray(value) ? inOrder(value) : value]);
const statusOnly = () => undefined;

const everything = { configure: '.*', write: '.*', read: '.*' };
const policy = { pattern: '^q', definition: { 'max-length': 100 } };
const message = { routing_key: 'k', properties: {}, payload: 'héllo', payload_encoding: 'string' };
const queue = (vhost, name, fields = {}) => ({ vhost, name, durable: true, ...fields });
const gets = (...paths) => paths.map((path) => [200, `GET ${path}`]);

/** Each step is the status, the request, and perhaps its body and what to compare of the answer. */
const SETTING_UP = [
  [204, 'PUT /cluster-name', { name: 'shop' }],
  [201, 'PUT /users/ann', { password: 'p', tags: 'management' }],
  [201, 'PUT /users/bob', { password: 'p', tags: '' }],
  [201, 'POST /users/bob/tokens', {}, statusOnly],
  [200, 'GET /users/bob/tokens', undefined, (tokens) => tokens.map(({ user }) => user)],
  [404, 'DELETE /users/bob/tokens/absent'],
  ...[A, B, NEAR].flatMap((v) => [
    [201, `PUT /vhosts/${v}`, {}],
    [204, `PUT /vhosts/${v}`, { description: 'changed' }],
    [201, `PUT /exchanges/${v}/e`, { durable: true }],
    [201, `PUT /queues/${v}/q`, Buffer.from('{"durable":true,"arguments":{"big":9007199254740993,"__proto__":1}}')],
    [201, `PUT /queues/${v}/idle`, { durable: true }],
    [400, `PUT /queues/${v}/idle`, { durable: true, auto_delete: true }],
    [201, `POST /bindings/${v}/e/e/q/q`, { routing_key: 'k' }],
    [201, `POST /bindings/${v}/e/amq.direct/e/e`, { routing_key: 'k' }],
    [201, `PUT /policies/${v}/p`, policy],
    [201, `PUT /operator-policies/${v}/o`, policy],
    [201, `PUT /parameters/forwarder/${v}/f`, { value: { topic: 'absent', exchange: 'e' } }],
    [200, `POST /exchanges/${v}/e/publish`, message],
  ]),
  [201, `PUT /permissions/${A}/ann`, everything],
  [200, `POST /exchanges/${B}/e/publish`, { ...message, payload: '€'.repeat(400_000) }],
  [200, `POST /queues/${B}/q/get`, { count: 2, ackmode: 'ack_requeue_true', encoding: 'auto' }],
  [413, `PUT /queues/${A}/large`, { padding: 'x'.repeat(1 << 20) }],
  [404, 'PUT /queues/absent/q', {}],
  [404, `GET /queues/${A}/absent`],
];

const LOOKING = [
  ...gets('/overview', '/cluster-name', '/whoami', '/vhosts', `/vhosts/${A}`, '/queues/detailed'),
  ...['connections', 'channels', 'permissions'].flatMap((kind) => gets(`/${kind}`, `/vhosts/${A}/${kind}`)),
  ...gets('/connections/username/ann', '/connections/:connection', '/connections/:connection/channels'),
  ...gets('/channels/:connection%20(1)', '/parameters'),
  [404, 'GET /connections/absent'],
  [404, 'GET /channels/absent'],
  ...['consumers', 'bindings'].flatMap((kind) => gets(`/${kind}`, `/${kind}/${A}`)),
  ...Object.entries({
    exchanges: 'e',
    queues: 'idle',
    policies: 'p',
    'operator-policies': 'o',
    'parameters/forwarder': 'f',
    forwarders: 'f',
  }).flatMap(([kind, name]) => gets(`/${kind}`, `/${kind}/${A}`, `/${kind}/${A}/${name}`)),
  ...gets(`/queues/${A}/q/bindings`, `/exchanges/${A}/e/bindings/source`, `/exchanges/${A}/e/bindings/destination`),
  ...['e/q/q', 'amq.direct/e/e'].flatMap((ends) => gets(`/bindings/${A}/e/${ends}`, `/bindings/${A}/e/${ends}/k`)),
  ...gets('/queues?page=2&page_size=4', '/queues?page=1&page_size=2&name=^ID&use_regex=true&sort_reverse=true'),
  ...gets('/queues?sort=messages&sort_reverse=true&columns=vhost,name,messages', '/overview?columns=object_totals'),
  [400, 'GET /queues?page=9'],
  ...gets('/users', '/users/without-permissions', '/users/ann', '/users/ann/permissions', `/permissions/${A}/ann`),
  [200, 'GET /definitions', undefined, sectionsInOrder],
  ...gets(`/definitions/${A}`, `/aliveness-test/${A}`),
  ...[
    'alarms',
    'local-alarms',
    'virtual-hosts',
    'is-in-service',
    'ready-to-serve-clients',
    'metadata-store/initialized',
  ].map((name) => [200, `GET /health/checks/${name}`]),
  [503, 'GET /health/checks/port-listener/1'],
  ...['nodes', 'nodes/:node', 'health/checks/protocol-listener/amqp', 'health/checks/node-is-quorum-critical'].map(
    (path) => [200, `GET /${path}`, undefined, statusOnly],
  ),
];

const AS_ANN = [
  ...gets('/queues', '/connections', '/overview', '/vhosts', `/queues/${A}`),
  [401, `GET /queues/${B}`],
  [401, `PUT /queues/${B}/hers`, {}],
  [401, `PUT /policies/${A}/hers`, policy],
  [401, 'GET /connections/:others'],
  [401, 'DELETE /connections/:others'],
];

const file = {
  vhosts: [{ name: 'new', default_queue_type: 'quorum' }],
  permissions: [{ user: 'guest', vhost: 'new', ...everything }],
  queues: [...[A, B, NEAR, 'new'].map((vhost) => queue(vhost, 'imported')), queue(B, 'idle', { auto_delete: true })],
  bindings: [{ vhost: A, source: 'e', destination: 'imported', destination_type: 'queue' }],
};
const failing = (entry) => [400, 'POST /definitions', { ...file, queues: [...file.queues, entry] }];

const CHANGING = [
  failing(queue(B, 'bad', { arguments: { 'x-message-ttl': -1 } })),
  failing(queue('new', 'bad', { arguments: { 'x-max-priority': 3 } })),
  failing(queue('absent', 'bad')),
  [200, 'GET /definitions', undefined, sectionsInOrder],
  [200, 'POST /migration/definitions?dry_run=true', file],
  [200, 'POST /migration/definitions', { ...file, queues: [...file.queues, queue(B, 'bad', { durable: 'perhaps' })] }],
  [200, 'POST /definitions', file],
  [200, 'POST /migration/definitions', { queues: [queue(A, 'migrated'), queue('unlisted', 'migrated')] }],
  [
    200,
    `POST /migration/queues/${A}/migrated?after=0&fingerprint=f`,
    Buffer.from('\0\0\0\x02\0\0\0\0\0\x02\0\0\0\0\0\x01m'),
  ],
  [200, `POST /migration/queues/${A}/migrated/receipt`, { fingerprint: 'f' }],
  [409, `POST /migration/queues/${A}/migrated/receipt`, { fingerprint: 'f' }],
  [200, `GET /migration/queues/${A}/migrated`],
  [204, `POST /definitions/${A}`, { metadata: { description: 'imported' }, queues: [{ name: 'one', durable: true }] }],
  [200, 'GET /definitions', undefined, sectionsInOrder],
  ...[
    '/connections/:others',
    '/connections/username/ann',
    `/bindings/${A}/e/e/q/q/k`,
    `/bindings/${A}/e/amq.direct/e/e/k`,
    `/parameters/forwarder/${A}/f`,
    `/policies/${A}/p`,
    `/operator-policies/${A}/o`,
    `/queues/${B}/q/contents`,
    `/queues/${A}/q`,
    `/exchanges/${A}/e`,
    `/permissions/${A}/ann`,
    '/users/ann',
    `/vhosts/${NEAR}`,
    '/vhosts/new',
  ].map((path) => [204, `DELETE ${path}`]),
  [204, 'POST /users/bulk-delete', { users: ['bob'] }],
  [200, 'GET /definitions', undefined, sectionsInOrder],
  ...gets('/queues?columns=vhost,name,messages'),
];

const sides = [single, entrance].map(({ endpoints }) => ({
  endpoints,
  api: new ManagementClient(endpoints.http),
  names: {},
  closings: [],
}));
const walked = new Set();

async function walk(t, steps, user) {
  for (const [status, request, body, essenceOf = (answer) => answer] of steps) {
    const [method, path] = request.split(' ');
    walked.add(findRoute(ROUTES, method, path.split('?')[0]).route);
    const [alone, clustered] = await Promise.all(
      sides.map(async ({ api, names }) => {
        const filled = path.replace(/:(\w+)/, (_, name) => encodeURIComponent(names[name]));
        const answer = await (user ? api.as(user, 'p') : api).request(method, filled, body);
        return [answer.status, answer.headers.location, essenceOf(withoutVarying(answer.body))];
      }),
    );
    t.strictSame(clustered, [status, ...alone.slice(1)], request);
    if (alone[0] !== status) t.fail(`${request} gives ${alone[0]} on one node`);
  }
}

t.test('through a broker that owns few of the virtual hosts, every route answers as a single node does', async (t) => {
  await walk(t, SETTING_UP);
  for (const { endpoints, api, names, closings } of sides) {
    for (const [label, login, vhost] of [
      ['connection', 'ann:p', A],
      ['others', 'guest:guest', B],
    ]) {
      const connection = await amqplib.connect(`${endpoints.amqp.replace('//', `//${login}@`)}/${vhost}`);
      connection.on('error', () => {}).on('close', (error) => closings.push(error.code));
      await (await connection.createChannel()).consume('idle', () => {}, { consumerTag: 'c' });
      names[label] = (await api.get(`/vhosts/${vhost}/connections`))[0].name;
    }
    names.node = (await api.get(`/queues/${A}/q`)).node;
  }
  t.equal(sides[1].names.node, `headrace@node-${ownerOf(A).id}`);
  await walk(t, LOOKING);
  await walk(t, AS_ANN, 'ann');
  await walk(t, CHANGING.slice(0, -6));
  await eventually(() => sides.every(({ closings }) => closings.length === 2), 'the connections to be closed');
  t.same(sides[1].closings, [320, 320]);
  await walk(t, CHANGING.slice(-6));
  t.same(
    ROUTES.filter((route) => !walked.has(route)).map(({ method, path }) => `${method} ${path}`),
    [],
    'no route was left out',
  );
});
