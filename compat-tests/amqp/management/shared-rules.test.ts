import t from 'tap';
import { eventually } from '../../support/eventually.ts';
import { uniqueName } from '../../support/target.ts';
import { useAmqp } from '../test-support/fixture.ts';
import { path } from '../test-support/management-client.ts';

const api = (await useAmqp(t)).management;

t.test('the BCC keys of a message that the API published still route it when it dies', async (t) => {
  const [exchange, source, blind] = ['dead', 'source', 'blind'].map((name) => uniqueName(name));
  await api.create(t, path`/exchanges/${'/'}/${exchange}`, { type: 'direct' });
  const dying = { 'x-message-ttl': 0, 'x-dead-letter-exchange': exchange };
  await api.create(t, path`/queues/${'/'}/${source}`, { durable: true, arguments: dying });
  const route = await api.create(t, path`/queues/${'/'}/${blind}`, { durable: true });
  const key = uniqueName('key');
  await api.post(path`/bindings/${'/'}/e/${exchange}/q/${blind}`, { routing_key: key });
  const message = {
    routing_key: source,
    properties: { headers: { BCC: [key] } },
    payload: 'a',
    payload_encoding: 'string',
  };
  await api.post('/exchanges/%2F/amq.default/publish', message);
  const get = async () =>
    (await api.post(`${route}/get`, { count: 1, ackmode: 'ack_requeue_false', encoding: 'auto' }))[0];
  const dead = await eventually(get, 'the dead letter');
  t.same([dead.payload, dead.properties.headers.BCC], ['a', undefined]);
});

t.test('a quorum queue takes no condition on its deletion', async (t) => {
  const declaration = { durable: true, arguments: { 'x-queue-type': 'quorum' } };
  const route = await api.create(t, path`/queues/${'/'}/${uniqueName('quorum')}`, declaration);
  t.match(await api.request('DELETE', `${route}?if-empty=true`), {
    status: 400,
    body: { reason: /not supported by quorum/ },
  });
});

t.test('a permission and a filter may exclude names with a leading lookahead', async (t) => {
  const [vhost, user] = [await api.virtualHost(t), uniqueName('user')];
  await api.create(t, path`/users/${user}`, { password: 'p', tags: 'management' });
  await api.put(path`/permissions/${vhost}/${user}`, { configure: '^(?!secret).*', write: '', read: '' });
  const declare = (client, name) => client.request('PUT', path`/queues/${vhost}/${name}`, { durable: true });
  t.equal((await declare(api.as(user, 'p'), 'secret')).status, 401);
  t.equal((await declare(api.as(user, 'p'), 'open')).status, 201);
  await declare(api, 'secret');
  const { items } = await api.get(path`/queues/${vhost}?page=1&use_regex=true&name=${'^(?!SEC)'}`);
  t.same(
    items.map(({ name }) => name),
    ['open'],
  );
});

t.test('a request cannot ask for a direct reply, which would have nowhere to go', async (t) => {
  const properties = { reply_to: 'amq.rabbitmq.reply-to' };
  const message = { routing_key: uniqueName('key'), properties, payload: 'a', payload_encoding: 'string' };
  t.hasStrict(await api.request('POST', '/exchanges/%2F/amq.default/publish', message), {
    status: 400,
    body: { reason: '406 PRECONDITION_FAILED - fast reply consumer does not exist' },
  });
});
