import amqp from 'amqplib';
import t from 'tap';
import { WEIGHT_PER_TURN } from '../../broker/in-turns.ts';
import { loginOf } from '../../compat-tests/access/test-support/guarded-broker.ts';
import { Client } from '../client/index.ts';
import { connected, group, startAdministered } from './test-support/admin-broker.ts';

t.test('a list of backlogs lets clients in between its parts', async (t) => {
  const { admin, view } = await startAdministered(t);
  const [count, partitionCount] = [6, WEIGHT_PER_TURN];
  await admin.createTopic({ name: 'wide', partitionCount });
  for (let index = 0; index < count; index++) await admin.seek(group(`g${index}`), [{ topic: 'wide', to: 'latest' }]);

  // Each position's topic is checked against the caller's rights, which shows how many are worked on in one turn.
  let [inTurn, most, total] = [0, 0, 0];
  const may = view.access.may.bind(view.access);
  t.capture(view.access, 'may', (principal, operation, resource) => {
    if (resource.type !== 'topic') return may(principal, operation, resource);
    if (inTurn++ === 0) setImmediate(() => (inTurn = 0));
    [most, total] = [Math.max(most, inTurn), total + 1];
    return may(principal, operation, resource);
  });
  t.equal((await admin.backlogs({ limit: 10_000 })).total, count);
  t.equal(total, count * partitionCount);
  t.ok(most <= 2 * WEIGHT_PER_TURN, `${most} in one turn`);
});

t.test('a connection of each protocol is listed with its user and its client', async (t) => {
  const { admin, kafka, endpoints } = await startAdministered(t);
  const login = loginOf('admin');
  await (await connected(t, kafka().admin())).listTopics();
  const { hostname, port } = new URL(endpoints.amqp);
  const connection = await amqp.connect(
    { hostname, port, ...login },
    { clientProperties: { connection_name: 'mailer' } },
  );
  const native = new Client(endpoints.native, { login });
  await native.subscribe({ topic: 'orders', subscription: 'audit' });
  const listed = async (protocol: string) => (await admin.connections({ protocol })).items;
  t.hasStrict(await listed('kafka'), [{ user: 'admin', client: 'a-kafka-client' }]);
  t.hasStrict(await listed('amqp'), [{ user: 'admin', client: 'mailer', virtualHost: '/' }]);
  t.match(await listed('native'), [{ user: 'admin', client: /headrace/i }]);
  await Promise.all([connection.close(), native.close()]);
});

t.test('every topic config that takes effect is shown and can be set', async (t) => {
  const { admin } = await startAdministered(t);
  const [topic, lead] = [{ name: 'orders' }, 'message.timestamp.after.max.ms'];
  await admin.createTopic({ ...topic, config: { [lead]: 60_000 } });
  t.hasStrict(await admin.topic(topic), { config: { [lead]: '60000' }, defaultConfig: { [lead]: '3600000' } });
  await t.rejects(admin.updateTopic(topic, { config: { [lead]: 'soon' } }), { status: 400 });
  await t.rejects(admin.updateTopic(topic, { config: { 'flush.ms': 1 } }), { message: /take effect/ });
});
