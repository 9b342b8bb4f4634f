import t from 'tap';
import { useAmqp } from '../test-support/fixture.ts';
import { managedHost } from '../test-support/managed-host.ts';
import { path } from '../test-support/management-client.ts';

const amqp = await useAmqp(t);

t.test('the overview, the node and the cluster name agree', async (t) => {
  const api = amqp.management;
  const overview = await api.get('/overview');
  t.match(overview, { rabbitmq_version: /^4\.2\./, object_totals: { queues: Number, exchanges: Number } });
  // A cluster lists those of every node.
  const listeners = overview.listeners.filter(({ protocol }) => protocol === 'amqp');
  t.equal(listeners.find(({ node }) => node === overview.node).port, Number(amqp.url.port));
  t.same(await api.get('/cluster-name'), { name: overview.cluster_name });
  t.equal((await amqp.connect(t)).connection.serverProperties.cluster_name, overview.cluster_name);
  t.same(
    (await api.get('/nodes')).map(({ name }) => name).sort(),
    [...new Set(listeners.map(({ node }) => node))].sort(),
  );
  t.match(await api.get(path`/nodes/${overview.node}`), {
    running: true,
    mem_alarm: false,
    mem_used: Number,
    disk_free: Number,
  });
  t.strictSame(await api.get('/overview?columns=node'), { node: overview.node });
});

t.test('a virtual host has details, and takes its contents with it', async (t) => {
  const { api, vhost, declare, status } = await managedHost(t, amqp);
  const route = `/vhosts/${vhost}`;
  t.equal(await status('PUT', route, { description: 'd', tags: 'a,b', default_queue_type: 'quorum' }), 204);
  t.hasStrict(await api.get(route), { name: vhost, description: 'd', tags: ['a', 'b'], default_queue_type: 'quorum' });
  await declare('q');
  t.equal((await api.get(`/queues/${vhost}/q`)).type, 'quorum');
  t.same([await status('DELETE', route), await status('DELETE', route), await status('PUT', route)], [204, 404, 201]);
  t.same(await api.get(`/queues/${vhost}`), []);
});

t.test('health checks pass, and fail for a listener that is missing', async (t) => {
  const { api, vhost } = await managedHost(t, amqp);
  const checks = [
    'alarms',
    'local-alarms',
    'virtual-hosts',
    'is-in-service',
    'ready-to-serve-clients',
    'node-is-quorum-critical',
  ];
  for (const name of [
    ...checks,
    'metadata-store/initialized',
    'protocol-listener/amqp',
    `port-listener/${amqp.url.port}`,
  ]) {
    // RabbitMQ fails a check for a moment while any virtual host is starting.
    t.hasStrict(await api.until(`/health/checks/${name}`, Boolean), { status: 'ok' }, name);
  }
  for (const [name, missing] of [
    ['port-listener/1', 1],
    ['protocol-listener/mqtt', ['mqtt']],
  ]) {
    const body = { status: 'failed', reason: 'No active listener', missing };
    t.hasStrict(await api.request('GET', `/health/checks/${name}`), { status: 503, body });
  }
  t.same(await api.get(`/aliveness-test/${vhost}`), { status: 'ok' });
  t.same(await api.get(`/queues/${vhost}`), []);
});
