import t from 'tap';
import { startBroker } from '../../../src/index.ts';
import { uniqueName } from '../../support/target.ts';
import { useAmqp } from '../test-support/fixture.ts';
import { managedHost, managedUser } from '../test-support/managed-host.ts';
import { ManagementClient } from '../test-support/management-client.ts';

const amqp = await useAmqp(t);
const SECTIONS = ['parameters', 'policies', 'queues', 'exchanges', 'bindings'];

const sorted = (entries) =>
  entries.toSorted((a, b) => `${a.name}${a.destination}`.localeCompare(`${b.name}${b.destination}`));
const sectionsOf = (file) => Object.fromEntries(SECTIONS.map((name) => [name, sorted(file[name])]));

async function furnishedHost(t) {
  const host = await managedHost(t, amqp);
  const { api, vhost, declare } = host;
  await declare('orders', { arguments: { 'x-message-ttl': 60_000, 'x-dead-letter-exchange': 'events' } });
  await declare('safe', { arguments: { 'x-queue-type': 'quorum' } });
  await api.put(`/exchanges/${vhost}/events`, { type: 'headers', durable: true });
  await api.post(`/bindings/${vhost}/e/events/q/orders`, { arguments: { 'x-match': 'any', size: 2 } });
  await api.post(`/bindings/${vhost}/e/amq.topic/e/events`, { routing_key: '#' });
  await api.put(`/policies/${vhost}/p`, { pattern: '^o', definition: { 'max-length': 5 }, 'apply-to': 'queues' });
  await api.put(`/operator-policies/${vhost}/o`, { pattern: '^s', definition: { 'max-length': 9 }, priority: 1 });
  return host;
}

t.test("one virtual host's export makes another the same, and leaves exclusive queues out", async (t) => {
  const { api, vhost } = await furnishedHost(t);
  const channel = await amqp.channel(t, { vhost });
  await channel.assertQueue('private', { exclusive: true });
  await channel.bindQueue('private', 'events', '');
  const file = await api.get(`/definitions/${vhost}`);
  t.same(
    SECTIONS.map((name) => file[name].length),
    [1, 1, 2, 1, 2],
  );
  const copy = await api.virtualHost(t);
  for (const _ of [1, 2]) t.equal((await api.request('POST', `/definitions/${copy}`, file)).status, 204);
  t.strictSame(sectionsOf(await api.get(`/definitions/${copy}`)), sectionsOf(file));
});

t.test("the broker's export imports into a new Headrace, and that one's export imports back", async (t) => {
  const { api, vhost } = await furnishedHost(t);
  const user = await managedUser(t, api, 'management');
  await api.put(`/permissions/${vhost}/${user.name}`, { configure: '', write: '^a', read: '.*' });
  // The broker may be shared, so only this test's part of it is moved.
  const own = (file) => {
    // Whoever made the virtual host has a permission in it too, and need not be a user of the new broker.
    const isOwn = (entry) =>
      [vhost, user.name].includes(entry.vhost ?? entry.name) && (entry.user ?? user.name) === user.name;
    const kept = Object.entries(file).map(([key, value]) => [key, Array.isArray(value) ? value.filter(isOwn) : value]);
    return Object.fromEntries(kept);
  };
  const original = own(await api.get('/definitions'));

  const broker = await startBroker({ logLevel: 'silent' });
  t.teardown(() => broker.stop());
  const headrace = new ManagementClient(broker.endpoints.http, 'guest', 'guest');
  t.equal((await headrace.request('POST', '/definitions', original)).status, 204);
  const moved = own(await headrace.get('/definitions'));
  t.strictSame(sectionsOf(moved), sectionsOf(original));
  t.strictSame(moved.users, original.users);

  await api.delete(`/vhosts/${vhost}`);
  await api.delete(`/users/${user.name}`);
  t.equal((await api.request('POST', '/definitions', moved)).status, 204);
  t.strictSame(sectionsOf(own(await api.get('/definitions'))), sectionsOf(original));
  for (const client of [user.client, headrace.as(user.name, user.password)]) {
    t.same(
      (await client.get('/queues')).map(({ name }) => name),
      ['orders', 'safe'],
    );
  }
});

t.test('an import that needs something missing is refused', async (t) => {
  const { api, vhost } = await managedHost(t, amqp);
  const absent = uniqueName('vhost');
  const refused = await api.request('POST', '/definitions', { queues: [{ name: 'q', vhost: absent, durable: true }] });
  t.match(refused, {
    status: 400,
    body: { reason: `Please create virtual host "${absent}" prior to importing definitions` },
  });
  const binding = {
    source: 'absent',
    destination: 'amq.topic',
    destination_type: 'exchange',
    routing_key: '',
    arguments: {},
  };
  t.match(await api.request('POST', `/definitions/${vhost}`, { bindings: [binding] }), {
    status: 400,
    body: { reason: /absent/ },
  });
});
