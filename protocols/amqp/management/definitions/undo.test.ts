import t from 'tap';
import { ManagementClient } from '../../../../compat-tests/amqp/test-support/management-client.ts';
import { startBroker } from '../../../../src/index.ts';
import { InProcessCluster } from '../../../../src/test-support/in-process-cluster.ts';
import { MAX_FORWARDERS } from '../../forwarders/limits.ts';
import { MAX_POLICIES } from '../../limits.ts';
import { VirtualHost } from '../../topology/virtual-host.ts';
import { preconditionFailed } from '../../wire/errors.ts';

const everything = { configure: '.*', write: '.*', read: '.*' };
const queue = (name, fields = {}) => ({ vhost: '/', name, durable: true, ...fields });
const policy = (name, definition, pattern = '') => ({ vhost: '/', name, pattern, definition });
const forwarder = (name) => ({
  ...{ vhost: '/', name, component: 'forwarder' },
  value: { topic: 't', exchange: 'amq.topic' },
});
const bound = (source, destination, key = '', vhost = '/') => ({
  ...{ vhost, source, destination },
  ...{ destination_type: 'queue', routing_key: key },
});

async function start(t) {
  const broker = await startBroker({ logLevel: 'silent' });
  t.teardown(() => broker.stop());
  return new ManagementClient(broker.endpoints.http);
}

/** The binding with the key `last` passes every check and then fails, as after a change made meanwhile. */
function failLastBinding(t, meanwhile = async () => {}) {
  const { bind } = VirtualHost.prototype;
  t.capture(VirtualHost.prototype, 'bind', async function (definition, client) {
    if (definition.routingKey !== 'last') return bind.call(this, definition, client);
    await meanwhile();
    throw preconditionFailed('it was too late');
  });
}

const sorted = (file) =>
  Object.values(file).map((value) => (Array.isArray(value) ? value.map((each) => JSON.stringify(each)).sort() : value));

t.test('limits and the rules on joined queues are checked before anything changes', async (t) => {
  const api = await start(t);
  const queues = [queue('ranked', { arguments: { 'x-max-priority': 3 } }), queue('old1'), queue('old2')];
  await api.post('/definitions', { queues, bindings: [bound('amq.direct', 'old1')] });
  const many = (count, make) => Array.from({ length: count + 1 }, (_, index) => make(`n${index}`));
  const share = (pattern) => [policy('share', { topic: 'shared' }, pattern)];
  const cases = [
    [{ policies: many(MAX_POLICIES, (name) => policy(name, { expires: 1 }, '^$')) }, /at most 10000 policies/],
    [{ parameters: many(MAX_FORWARDERS, forwarder) }, /at most 1000 forwarders/],
    [{ policies: share('^ranked') }, /'ranked' cannot join.*priority queue/],
    [{ policies: share('^new'), queues: [{ ...queues[0], name: 'new' }] }, /'new' cannot join/],
    [{ policies: share('^old') }, /'old1' and 'old2'.*different bindings/],
    [
      {
        policies: share('^new'),
        queues: [queue('new1'), queue('new2')],
        bindings: [bound('amq.direct', 'new1', 'a'), bound('amq.direct', 'new2', 'b')],
      },
      /^bindings\[1\].*different bindings/,
    ],
  ];
  for (const [file, cause] of cases) {
    const { body } = await api.request('POST', '/definitions', file);
    t.match(body.reason, cause);
    t.match(body.reason, /nothing was imported$/);
  }
});

t.test('queues that share a topic are bound whatever the order of the file', async (t) => {
  const api = await start(t);
  await api.post('/definitions', {
    policies: [policy('share', { topic: 'shared' })],
    queues: [queue('q1'), queue('q2')],
    bindings: ['a', 'b'].flatMap((key) => ['q1', 'q2'].map((name) => bound('amq.direct', name, key))),
  });
  t.equal((await api.get('/definitions')).bindings.length, 4);
});

t.test('a step that fails takes back all the others', async (t) => {
  const api = await start(t);
  await api.post('/definitions', {
    users: [{ name: 'ann', password: 'old', tags: 'management' }],
    permissions: [{ user: 'ann', vhost: '/', ...everything }],
    policies: [policy('p', { 'max-length': 1 })],
    exchanges: [{ vhost: '/', name: 'fleeting', type: 'direct', auto_delete: true }],
    queues: [queue('old')],
    bindings: [bound('amq.direct', 'old')],
  });
  const before = await api.get('/definitions');
  failLastBinding(t);
  const { status, body } = await api.request('POST', '/definitions', {
    users: ['ann', 'bob', 'guest'].map((name) => ({ name, password: 'new', tags: '' })),
    vhosts: [{ name: '/', description: 'changed' }, { name: 'shop' }],
    permissions: ['ann', 'bob'].map((user) => ({ user, vhost: '/', configure: '', write: '', read: '' })),
    global_parameters: [{ name: 'cluster_name', value: 'renamed' }],
    parameters: [{ vhost: '/', name: 'o', component: 'operator_policy', value: policy('o', { expires: 1e9 }) }],
    policies: [policy('p', { 'max-length': 2 }), policy('p2', { 'max-length': 3 })],
    exchanges: [{ vhost: '/', name: 'e', type: 'topic' }],
    queues: [queue('old'), queue('new'), queue('far', { vhost: 'shop' })],
    bindings: [
      ...['amq.direct', 'e', 'fleeting'].flatMap((source) => [bound(source, 'old'), bound(source, 'new')]),
      bound('e', 'new', 'last'),
    ],
  });
  t.equal(status, 400);
  t.match(body.reason, /^bindings\[6\] 'new': it was too late; the import stopped there.*its changes were undone$/);
  t.strictSame(sorted(await api.get('/definitions')), sorted(before));
  t.ok(await api.as('ann', 'old').get('/whoami'));
});

t.test('a queue that has confirmed a message meanwhile stays, and is named', async (t) => {
  const api = await start(t);
  const message = { routing_key: 'used', properties: {}, payload: 'm', payload_encoding: 'string' };
  failLastBinding(t, () => api.post('/exchanges/%2F/amq.default/publish', message));
  const file = { queues: [queue('used'), queue('unused')], bindings: [bound('amq.direct', 'unused', 'last')] };
  const { body } = await api.request('POST', '/definitions', file);
  t.match(body.reason, /undone, but for queues\[0\] 'used' \(it has messages or consumers\)$/);
  t.strictSame(await api.get('/queues?columns=name,messages'), [{ name: 'used', messages: 1 }]);
});

t.test('in a cluster', async (t) => {
  const cluster = await InProcessCluster.start(2);
  t.teardown(() => cluster.stop());
  const names = Array.from({ length: 99 }, (_, index) => `v${index}`);
  const hosts = cluster.members.map((member) => names.find((name) => cluster.ownerOf(`amqp:${name}`) === member));
  const api = new ManagementClient(cluster.members[0].endpoints.http);
  for (const name of hosts) await api.put(`/vhosts/${name}`);
  const queues = hosts.map((vhost) => queue('q', { vhost }));

  await t.test("one owner's failure is undone by the others", async (t) => {
    failLastBinding(t);
    for (const vhost of hosts) {
      const parameters = hosts.map((each) => ({ ...forwarder('f'), vhost: each }));
      const file = { parameters, queues, bindings: [bound('amq.direct', 'q', 'last', vhost)] };
      t.match((await api.request('POST', '/definitions', file)).body.reason, /were undone$/);
      t.strictSame([await api.get('/queues'), await api.get('/parameters')], [[], []]);
    }
  });

  await t.test("an import that takes away the importer's tag is finished first", async (t) => {
    const users = [
      { name: 'guest', password: 'guest', tags: '' },
      { name: 'admin', password: 'p', tags: 'administrator' },
    ];
    await api.post('/definitions', { users, queues });
    t.equal((await api.as('admin', 'p').get('/queues')).length, 2);
    t.equal((await api.request('GET', '/queues')).status, 401);
  });
});
