import t from 'tap';
import { ManagementClient } from '../../../compat-tests/amqp/test-support/management-client.ts';
import { openTransactional, tx } from '../../../compat-tests/amqp/test-support/transactions.ts';
import { startBroker } from '../../../src/index.ts';
import { connect, until } from '../test-support/harness.ts';

const BODY = Buffer.from('a');

async function start(t) {
  const broker = await startBroker({ logLevel: 'silent' });
  t.teardown(() => broker.stop());
  return { api: new ManagementClient(broker.endpoints.http), ...(await connect(broker.endpoints.amqp)) };
}

t.test('each thing that happens to a message is counted once, at every level', async (t) => {
  const { api, channel } = await start(t);
  await channel.assertQueue('q');
  await channel.get('q');
  for (let count = 0; count < 6; count++) channel.sendToQueue('q', BODY);
  for (const mandatory of [true, false, false]) channel.publish('', 'nowhere', BODY, { mandatory });
  await channel.waitForConfirms();
  await channel.get('q', { noAck: true });
  channel.reject(await channel.get('q'), true);
  const held = [];
  await channel.prefetch(2);
  const { consumerTag } = await channel.consume('q', (message) => held.push(message));
  await until(() => held.length === 2);
  await channel.cancel(consumerTag);
  channel.ackAll();
  await channel.consume('q', (message) => held.push(message), { noAck: true });
  await until(() => held.length === 5);

  const deliveries = {
    get_empty: 1,
    get_no_ack: 1,
    get: 1,
    deliver: 2,
    deliver_no_ack: 3,
    deliver_get: 7,
    redeliver: 1,
    ack: 2,
  };
  const all = { ...deliveries, publish: 9, confirm: 9, return_unroutable: 1, drop_unroutable: 2 };
  const { message_stats: ofQueue } = await api.get('/queues/%2F/q');
  t.hasStrict(ofQueue, { ...deliveries, publish: 6 });
  t.ok(ofQueue.publish_details.rate > 0, 'the first request has a rate');
  t.hasStrict((await api.get('/exchanges/%2F/amq.default')).message_stats, { publish_in: 9, publish_out: 6 });
  t.hasStrict((await api.get('/channels'))[0].message_stats, all);
  for (const route of ['/vhosts/%2F', '/overview']) t.hasStrict((await api.get(route)).message_stats, all);
});

t.test('a channel shows what its transaction holds', async (t) => {
  const { api, connection } = await start(t);
  const channel = await openTransactional(connection);
  await channel.assertQueue('q');
  channel.sendToQueue('q', BODY);
  await tx(channel, 'commit');
  channel.ack(await channel.get('q'));
  for (const _ of [1, 2]) channel.sendToQueue('q', BODY);
  await channel.checkQueue('q');
  t.hasStrict((await api.get('/channels'))[1], { transactional: true, messages_uncommitted: 2, acks_uncommitted: 1 });
});

t.test('connections, channels and queues are counted as they come and go', async (t) => {
  const { api, connection, channel } = await start(t);
  for (const name of ['a', 'a', 'b']) await channel.assertQueue(name);
  await channel.assertQueue('', { exclusive: true });
  await channel.deleteQueue('a');
  await (await connection.createChannel()).close();
  const churn = async () => (await api.get('/overview')).churn_rates;
  t.hasStrict(await churn(), {
    connection_created: 1,
    connection_closed: 0,
    channel_created: 2,
    channel_closed: 1,
    queue_declared: 4,
    queue_created: 3,
    queue_deleted: 1,
  });
  await connection.close();
  const after = await churn();
  t.hasStrict(after, { connection_closed: 1, channel_closed: 2, queue_deleted: 2 });
  t.ok(after.connection_closed_details.rate > 0);
});
