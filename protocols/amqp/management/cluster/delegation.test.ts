import t from 'tap';
import { ClusterPeers } from '../../../../broker/cluster/peers/cluster-peers.ts';
import { ITEMS_PER_TURN } from '../../../../broker/in-turns.ts';
import { ManagementClient } from '../../../../compat-tests/amqp/test-support/management-client.ts';
import { InProcessCluster } from '../../../../src/test-support/in-process-cluster.ts';
import { StorageError } from '../../../../storage/errors.ts';
import { Queue } from '../../queues/queue.ts';

/** Each broker has one virtual host, with one queue. */
async function start(t) {
  const cluster = await InProcessCluster.start(3, { bundles: 6 });
  t.teardown(() => cluster.stop());
  const candidates = Array.from({ length: 99 }, (_, index) => `v${index}`);
  const [near, ...far] = cluster.members.map((member) => ({
    member,
    api: new ManagementClient(member.endpoints.http),
    node: `headrace@node-${member.id}`,
    vhost: candidates.find((name) => cluster.ownerOf(`amqp:${name}`) === member),
  }));
  const all = [near, ...far];
  await near.api.post('/definitions', {
    vhosts: all.map(({ vhost }) => ({ name: vhost })),
    queues: all.map(({ vhost }) => ({ vhost, name: 'q', durable: true })),
  });
  return { all, far, api: near.api };
}

function interceptCalls(t, intercept) {
  const { call } = ClusterPeers.prototype;
  return t.capture(ClusterPeers.prototype, 'call', function (...args) {
    return intercept(() => call.apply(this, args), ...args);
  });
}

const message = { routing_key: 'q', properties: { delivery_mode: 2 }, payload: 'a', payload_encoding: 'string' };

t.test('with all brokers up', async (t) => {
  const { all, far, api } = await start(t);

  await t.test('each lists them all, and has the name that another was given', async (t) => {
    await api.put('/cluster-name', { name: 'shop' });
    for (const each of all) {
      t.hasStrict(
        await each.api.get('/nodes'),
        all.map(({ node }) => ({ name: node, running: true })),
      );
      const overview = await each.api.get('/overview');
      t.hasStrict(overview, { node: each.node, cluster_name: 'shop', churn_rates: { queue_created: 3 } });
      t.same(
        overview.listeners.filter(({ protocol }) => protocol === 'amqp').map(({ node, port }) => [node, `${port}`]),
        all.map(({ node, member }) => [node, new URL(member.endpoints.amqp).port]),
      );
    }
  });

  await t.test("one broker's alarm is the cluster's, and holds up only its own virtual hosts", async (t) => {
    const { raised } = far[0].member.view.alarms;
    raised.add('memory');
    t.teardown(() => raised.delete('memory'));
    t.hasStrict(await api.request('GET', '/health/checks/alarms'), {
      status: 503,
      body: { alarms: [{ node: far[0].node, resource: 'memory' }] },
    });
    t.same(await api.get('/health/checks/local-alarms'), { status: 'ok' });
    const publish = async ({ vhost }) =>
      (await api.request('POST', `/exchanges/${vhost}/amq.default/publish`, message)).status;
    t.same(await Promise.all(all.map(publish)), [200, 503, 200]);
  });

  await t.test('long answers are whole, and a page opens only its own queues', async (t) => {
    const names = Array.from({ length: 3 * ITEMS_PER_TURN }, (_, index) => `long-${1000 + index}`);
    const padded = { durable: true, arguments: { padding: '€'.repeat(1000) } };
    await api.post('/definitions', {
      queues: far.flatMap(({ vhost }) => names.map((name) => ({ vhost, name, ...padded }))),
    });
    const opening = t.capture(Queue.prototype, 'open', Queue.prototype.open);
    const page = await api.get(`/queues?name=long&page=${names.length / 2 + 1}&page_size=2`);
    t.hasStrict(page, { filtered_count: 2 * names.length, items: [{ name: names[0] }, { name: names[1] }] });
    t.equal(opening().length, 2);
    const listed = async (path) =>
      (await api.get(`${path}?columns=name,arguments.padding`)).filter(
        (queue) => queue.arguments.padding === padded.arguments.padding,
      ).length;
    t.same([await listed('/queues'), await listed(`/queues/${far[0].vhost}`)], [2 * names.length, names.length]);
  });

  await t.test('what an owner holds for a listing is let go when that has been sent', async (t) => {
    const calls = interceptCalls(t, (call) => call());
    await api.get('/exchanges');
    await api.request('GET', '/exchanges?page=99');
    t.equal(calls().filter(({ args }) => args[1].name === 'amqp.management-drop').length, 2 * all.length);
  });
});

t.test('while a broker cannot be reached, nothing that needs it is answered in part', async (t) => {
  const { far, api } = await start(t);
  const [cutOff, other] = far;
  interceptCalls(t, async (call, node) => {
    if (node.id === cutOff.member.id) throw new StorageError('UNAVAILABLE', 'the link is down');
    return call();
  });
  const file = {
    users: [{ name: 'ann', tags: '' }],
    queues: far.map(({ vhost }) => ({ vhost, name: 'new', durable: true })),
  };
  const answers = await Promise.all([
    ...['/queues', '/overview', '/definitions', '/connections', `/queues/${cutOff.vhost}/q`].map((path) =>
      api.request('GET', path),
    ),
    api.request('POST', '/definitions', file),
  ]);
  for (const answer of answers) {
    t.match(answer, {
      status: 503,
      headers: { 'retry-after': '1' },
      body: { reason: /cannot be reached: the link is down/ },
    });
  }
  t.same(
    (await api.get(`/queues/${other.vhost}`)).map(({ name }) => name),
    ['q'],
    'nothing was imported',
  );
  t.equal((await api.request('GET', '/users/ann')).status, 404);
  t.same(
    (await api.get('/nodes')).map(({ running }) => running),
    [true, false, true],
  );
  t.same(await api.get('/health/checks/alarms'), { status: 'ok', unreachable: [cutOff.node] });
});

t.test('a change whose answer is lost is not made twice', async (t) => {
  const { far, api } = await start(t);
  const calls = interceptCalls(t, async (call, _, method) => {
    await call();
    throw new StorageError(method.isRepeatable ? 'UNAVAILABLE' : 'WRITE_FAILED', 'the link broke');
  });
  const answer = await api.request('POST', `/exchanges/${far[0].vhost}/amq.default/publish`, message);
  t.match(answer, { status: 503, body: { reason: /may have made the change/ } });
  calls.restore();
  t.equal((await api.get(`/queues/${far[0].vhost}/q`)).messages, 1);
});

for (const ending of ['stop', 'crash']) {
  t.test(`counts stay right through the ${ending} of an owner`, async (t) => {
    const { all, far, api } = await start(t);
    for (const { vhost } of all) await api.post(`/exchanges/${vhost}/amq.default/publish`, message);
    let hasEnded = false;
    const totals = new Set();
    const watch = async () => {
      while (!hasEnded) totals.add((await api.get('/overview')).queue_totals.messages);
    };
    await Promise.all([
      watch(),
      watch(),
      far[0].member[ending]().then(() => {
        hasEnded = true;
      }),
    ]);
    t.same([...totals], [3]);
    const moved = await api.get(`/queues/${far[0].vhost}/q`);
    t.equal(moved.messages, 1);
    t.not(moved.node, far[0].node);
  });
}
