import t from 'tap';
import { useAmqp } from '../test-support/fixture.ts';
import { managedHost, refusal } from '../test-support/managed-host.ts';
import { path } from '../test-support/management-client.ts';

const amqp = await useAmqp(t);

t.test('an exchange is declared, counted and deleted', async (t) => {
  const { api, vhost, status, declare } = await managedHost(t, amqp);
  const route = `/exchanges/${vhost}/e`;
  const fields = { type: 'topic', durable: true, arguments: { a: 1 } };
  t.same([await status('PUT', route, fields), await status('PUT', route, fields)], [201, 204]);
  t.hasStrict(await api.get(route), { name: 'e', vhost, auto_delete: false, internal: false, ...fields });
  t.same(
    (await api.get(`/exchanges/${vhost}`)).map(({ name }) => name),
    ['', 'amq.direct', 'amq.fanout', 'amq.headers', 'amq.match', 'amq.rabbitmq.trace', 'amq.topic', 'e'],
  );
  t.hasStrict(await api.get(`/exchanges/${vhost}/amq.default`), { name: '', type: 'direct' });
  t.match(refusal(await api.request('PUT', route, { type: 'direct' })), [
    400,
    'bad_request',
    /^inequivalent arg 'type'/,
  ]);
  t.same(refusal(await api.request('PUT', route, { type: 'odd' })), [
    400,
    'bad_request',
    "unknown exchange type 'odd'",
  ]);
  for (const name of ['amq.direct', 'amq.default']) t.equal(await status('DELETE', `/exchanges/${vhost}/${name}`), 401);
  t.equal(await status('PUT', `/exchanges/${vhost}/amq.new`, fields), 401);

  await declare('q');
  await api.post(`/bindings/${vhost}/e/e/q/q`, { routing_key: 'a.*' });
  const channel = await amqp.channel(t, { vhost });
  for (const key of ['a.b', 'c']) channel.publish('e', key, Buffer.from(key));
  const { message_stats: stats } = await api.until(
    route,
    (each) => each.message_stats?.publish_in === 2 && each.message_stats.publish_out,
  );
  t.equal(stats.publish_out, 1);
  t.match(refusal(await api.request('DELETE', `${route}?if-unused=true`)), [400, 'bad_request', /in use$/]);
  t.same([await status('DELETE', route), await status('DELETE', route)], [204, 404]);
});

t.test('each binding has a properties_key by which it is read and removed', async (t) => {
  const { api, vhost, status, declare } = await managedHost(t, amqp);
  await declare('q');
  const route = `/bindings/${vhost}/e/amq.topic/q/q`;
  const created = await api.request('POST', route, {});
  t.same([created.status, created.headers.location], [201, 'q/~']);
  await api.post(route, { routing_key: 'a.#~ b/%é_-*' });
  for (const a of [1, 2]) await api.post(route, { routing_key: 'k', arguments: { a } });
  const bindings = await api.get(route);
  const keys = bindings.map((binding) => binding.properties_key).sort();
  t.match(keys, ['a.%23%7E+b%2F%25%C3%A9_-%2A', /^k~./, /^k~./, '~']);
  const [implicit, ...explicit] = await api.get(`/queues/${vhost}/q/bindings`);
  t.hasStrict(implicit, { source: '', routing_key: 'q', properties_key: 'q' });
  t.equal(explicit.length, 4);
  for (const binding of bindings) {
    const one = route + path`/${binding.properties_key}`;
    t.strictSame(await api.get(one), binding);
    t.same([await status('DELETE', one), await status('DELETE', one)], [204, 404]);
  }
  t.equal((await api.get(`/bindings/${vhost}`)).length, 1);
  t.same(refusal(await api.request('POST', `${route}-no`, {})), [
    404,
    'not_found',
    `no queue 'q-no' in vhost '${vhost}'`,
  ]);
  t.equal(await status('POST', `/bindings/${vhost}/e/amq.default/q/q`, {}), 401);
});

t.test('a binding between exchanges is listed at both ends', async (t) => {
  const { api, vhost } = await managedHost(t, amqp);
  const route = `/bindings/${vhost}/e/amq.direct/e/amq.fanout`;
  await api.post(route, { routing_key: 'k' });
  const expected = [
    {
      vhost,
      source: 'amq.direct',
      destination: 'amq.fanout',
      destination_type: 'exchange',
      routing_key: 'k',
      arguments: {},
      properties_key: 'k',
    },
  ];
  t.strictSame(await api.get(`/exchanges/${vhost}/amq.direct/bindings/source`), expected);
  t.strictSame(await api.get(`/exchanges/${vhost}/amq.fanout/bindings/destination`), expected);
  t.strictSame(await api.get(`/exchanges/${vhost}/amq.fanout/bindings/source`), []);
  await api.delete(`${route}/k`);
  t.strictSame(await api.get(route), []);
});

for (const kind of ['policies', 'operator-policies']) {
  t.test(`${kind} are set, listed and deleted`, async (t) => {
    const { api, vhost, status } = await managedHost(t, amqp);
    const route = `/${kind}/${vhost}/p`;
    const fields = { pattern: '^q', definition: { 'max-length': 3 } };
    t.equal(await status('PUT', route, fields), 201);
    t.strictSame(await api.get(`/${kind}/${vhost}`), [{ vhost, name: 'p', ...fields, 'apply-to': 'all', priority: 0 }]);
    t.equal(await status('PUT', route, { ...fields, priority: 2, 'apply-to': 'queues' }), 204);
    t.hasStrict(await api.get(route), { priority: 2, 'apply-to': 'queues' });
    t.equal(await status('PUT', route, { ...fields, definition: { unknown: 1 } }), 400);
    t.same(refusal(await api.request('PUT', route, { definition: {} })), [
      400,
      'bad_request',
      '[{key_missing,pattern}]',
    ]);
    t.same([await status('DELETE', route), await status('DELETE', route)], [204, 404]);
  });
}
