import t from 'tap';
import { useAmqp } from '../test-support/fixture.ts';
import { LOGIN } from '../test-support/login.ts';
import { managedHost, refusal } from '../test-support/managed-host.ts';
import { path } from '../test-support/management-client.ts';

const amqp = await useAmqp(t);
const names = (items) => items.map(({ name }) => name);

t.test('a queue is declared, shown and deleted, whatever its name', async (t) => {
  const { api, vhost, status } = await managedHost(t, amqp);
  const name = 'a/b c+%';
  const route = path`/queues/${vhost}/${name}`;
  const fields = { durable: 'true', arguments: { 'x-max-length': 5 }, node: undefined };
  t.same([await status('PUT', route, fields), await status('PUT', route, fields)], [201, 204]);
  const args = { 'x-max-length': 5, 'x-queue-type': 'classic' };
  t.hasStrict(await api.get(route), {
    name,
    vhost,
    durable: true,
    auto_delete: false,
    type: 'classic',
    arguments: args,
  });
  await (await amqp.channel(t, { vhost })).assertQueue(name, { maxLength: 5 });
  t.match(refusal(await api.request('PUT', route, { durable: true })), [
    400,
    'bad_request',
    /^inequivalent arg 'x-max-length'/,
  ]);
  t.equal(await status('DELETE', route), 204);
  t.same(refusal(await api.request('GET', route)), [404, 'Object Not Found', 'Not Found']);
  t.equal(await status('DELETE', route), 404);
});

t.test('bad declarations are refused', async (t) => {
  const { api, vhost, status } = await managedHost(t, amqp);
  const route = `/queues/${vhost}/q`;
  t.same(refusal(await api.request('PUT', `/queues/${vhost}-no/q`, {})), [404, 'not_found', 'vhost_not_found']);
  t.match(refusal(await api.request('PUT', route, Buffer.from('{'))), [400, 'bad_request', /^not_json/]);
  for (const body of [[], { durable: 'x' }, { arguments: { 'x-max-length': 'a' } }])
    t.equal(await status('PUT', route, body), 400);
  t.equal(await status('PUT', `/queues/${vhost}/amq.q`, {}), 401);
  t.same(await api.get(`/queues/${vhost}`), []);
});

t.test('counts, consumers and message_stats follow what clients do', async (t) => {
  const { api, vhost, declare, status } = await managedHost(t, amqp);
  await declare('q');
  await api.put(`/policies/${vhost}/p`, { pattern: '^q$', definition: { 'max-length': 9 } });
  const channel = await amqp.channel(t, { vhost });
  for (const body of ['a', 'bb', 'cccc']) channel.sendToQueue('q', Buffer.from(body));
  await channel.waitForConfirms();
  await channel.prefetch(1);
  await channel.consume('q', () => {}, { consumerTag: 'tag' });
  const route = `/queues/${vhost}/q`;
  const queue = await api.until(
    route,
    (q) =>
      q.message_bytes_unacknowledged === 1 &&
      q.messages === 3 &&
      q.policy &&
      q.message_stats?.publish === 3 &&
      q.message_stats?.deliver &&
      q.consumer_details.length,
  );
  t.hasStrict(queue, {
    messages: 3,
    messages_ready: 2,
    message_bytes: 7,
    message_bytes_unacknowledged: 1,
    consumers: 1,
    state: 'running',
    policy: 'p',
    effective_policy_definition: { 'max-length': 9 },
    message_stats: { publish: 3, deliver: 1, deliver_get: 1, ack: 0 },
    consumer_details: [
      { consumer_tag: 'tag', prefetch_count: 1, ack_required: true, active: true, queue: { name: 'q', vhost } },
    ],
  });
  t.strictSame((await api.get(`/queues/${vhost}?columns=name,message_stats.publish`))[0], {
    name: 'q',
    message_stats: { publish: 3 },
  });
  t.type(queue.message_stats.publish_details.rate, 'number');
  t.hasStrict(await api.get(`/consumers/${vhost}`), [
    { consumer_tag: 'tag', channel_details: { number: 1, user: LOGIN.username } },
  ]);
  t.hasStrict(await api.until(`/vhosts/${vhost}`, (host) => host.messages === 3), { messages_ready: 2 });
  t.hasStrict(
    (await api.get('/queues/detailed')).filter((each) => each.vhost === vhost),
    [{ name: 'q', messages: 3 }],
  );

  t.match(refusal(await api.request('DELETE', `${route}?if-empty=true`)), [400, 'bad_request', /not empty$/]);
  t.match(refusal(await api.request('DELETE', `${route}?if-unused=true`)), [400, 'bad_request', /in use$/]);
  t.equal(await status('DELETE', `${route}/contents`), 204);
  t.equal((await channel.checkQueue('q')).messageCount, 0);
});

t.test("an exclusive queue is listed, and stays its connection's", async (t) => {
  const { api, vhost, status } = await managedHost(t, amqp);
  await (await amqp.channel(t, { vhost })).assertQueue('q', { exclusive: true });
  const route = `/queues/${vhost}/q`;
  t.hasStrict(await api.get(route), { exclusive: true });
  t.equal(await status('DELETE', route), 400);
  t.equal(await status('DELETE', `${route}/contents`), 400);
  t.equal(await status('POST', `${route}/get`, { count: 1, ackmode: 'ack_requeue_false', encoding: 'auto' }), 400);
  t.equal(await status('POST', `/bindings/${vhost}/e/amq.direct/q/q`, {}), 400);
});

t.test('a listing is sorted, filtered, paged and cut to columns', async (t) => {
  const { api, vhost, declare } = await managedHost(t, amqp);
  for (const [name, limit] of Object.entries({ 'job-b': 100, other: 20, 'job-a': 3 })) {
    await declare(name, { arguments: { 'x-max-length': limit } });
  }
  const list = (query) => api.get(`/queues/${vhost}?${query}`);
  t.same(names(await list('')), ['job-a', 'job-b', 'other']);
  t.same(names(await list('sort=name&sort_reverse=true')), ['other', 'job-b', 'job-a']);
  t.same(names(await list('sort=arguments.x-max-length')), ['job-a', 'other', 'job-b']);
  t.strictSame((await list('columns=name,durable,nothing'))[0], { name: 'job-a', durable: true });
  t.strictSame(await list('page=2&page_size=1&name=JOB&columns=name'), {
    items: [{ name: 'job-b' }],
    filtered_count: 2,
    item_count: 1,
    page: 2,
    page_count: 2,
    page_size: 1,
    total_count: 3,
  });
  const asKedaAsks = `page=1&use_regex=true&pagination=false&page_size=100&name=${encodeURIComponent('^(job-a|o.+)$')}`;
  t.same(names((await list(asKedaAsks)).items), ['job-a', 'other']);
  t.hasStrict(await list('page=1&name=nothing'), { item_count: 0, page_count: 0 });
  const refused = async (query) => refusal(await api.request('GET', `/queues/${vhost}?${query}`)).slice(0, 2);
  t.same(await refused('page=2'), [400, 'page_out_of_range']);
  t.same(await refused('page=0'), [400, 'invalid_pagination_parameters']);
  t.same(await refused('page=1&page_size=501'), [400, 'invalid_pagination_parameters']);
  t.same(await refused('page=1&use_regex=true&name=('), [400, 'bad_request']);
});
