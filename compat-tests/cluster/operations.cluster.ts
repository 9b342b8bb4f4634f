import amqp from 'amqplib';
import t from 'tap';
import { hashKey } from '../../broker/ownership.ts';
import { AdminClient } from '../../src/admin/client.ts';
import { group, queue, valuesOf } from '../../src/admin/test-support/admin-broker.ts';
import { GUEST } from '../../src/admin/test-support/checked-client.ts';
import { makeBacklogs, scrape } from '../../src/metrics/test-support/scrape.ts';
import { eventually } from '../support/eventually.ts';
import { startBrokers } from './test-support/brokers.ts';
import { untilBalanced } from './test-support/status.ts';
import { openClusterStorage } from './test-support/storage.ts';

const storage = await openClusterStorage();
const { zookeeper } = storage;
const brokers = await startBrokers(2, { zookeeper, args: ['--kafka-initial-rebalance-delay', '0', '--bundles', '8'] });
t.teardown(async () => {
  await brokers.kill();
  await storage.stop();
});
const status = await untilBalanced(zookeeper, brokers.root, 2);
const { endpoints } = brokers.running[0];
await makeBacklogs(endpoints, 2);

const audit = { ...group('audit'), kind: 'subscription', topic: 'orders' };
const clientOf = ({ addresses }) => new AdminClient({ url: `http://${addresses.http}`, credentials: GUEST, fetch });
const otherThan = (ownerId: number) => clientOf(status.brokers.find(({ id }) => id !== ownerId));
const awayFrom = (key: string) => otherThan(status.bundles[hashKey(key) % status.bundles.length].brokerId);
const clients = status.brokers.map(clientOf);
const waiting = async (client) =>
  Object.fromEntries((await client.backlogs()).items.map(({ name, messages }) => [name, messages]));

await t.test('every broker lists every backlog, and each is in the metrics of one', async (t) => {
  await eventually(async () => (await waiting(clients[0])).audit === 3, 'the last marker');
  for (const client of clients) t.strictSame(await waiting(client), { audit: 3, billing: 2, jobs: 2 });
  const scrapes = await Promise.all(brokers.running.map((broker) => scrape(broker.endpoints)));
  const series = scrapes.flatMap(({ all }) => all('headrace_backlog_messages'));
  const shown = series.map(({ labels, value }) => `${labels.name} ${value}`);
  t.strictSame(shown.sort(), ['audit 0', 'audit 3', 'billing 2', 'jobs 2']);
});

await t.test('a group is read and moved through a broker that does not coordinate it', async (t) => {
  const client = awayFrom('billing');
  const [stuck, next] = (await client.backlogMessages(group('billing'))).messages;
  t.strictSame(await client.skip(group('billing'), [stuck.id]), { done: [stuck.id], failed: [] });
  t.strictSame((await client.backlogMessages(group('billing'))).messages, [next]);
  const { moved } = await client.seek(group('billing'), [{ partition: 0, to: 'earliest' }]);
  t.hasStrict(moved, [{ to: 0, repeated: 2 }]);
});

await t.test('a subscription is read and moved through a broker that does not own its partition', async (t) => {
  const client = otherThan((await clients[0].topic({ name: 'orders' })).partitions[0].brokerId);
  const [first, stuck, last] = (await client.backlogMessages(audit)).messages;
  await client.skip(audit, [stuck.id]);
  t.strictSame((await client.backlogMessages(audit)).messages, [first, last]);
  t.hasStrict((await client.seek(audit, [{ partition: 0, to: { offset: last.offset } }])).moved, [{ skipped: 1 }]);
});

await t.test('a dead letter is replayed through a broker that does not own its virtual host', async (t) => {
  const connection = await amqp.connect(endpoints.amqp);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('mail.dead');
  await channel.assertQueue('mail', { deadLetterExchange: '', deadLetterRoutingKey: 'mail.dead' });
  for (const body of ['poison', 'receipt']) {
    channel.sendToQueue('mail', Buffer.from(body), { persistent: true });
    await channel.waitForConfirms();
    channel.reject(await channel.get('mail'), false);
  }
  await eventually(async () => (await channel.checkQueue('mail.dead')).messageCount === 2, 'the dead letters');
  await connection.close();
  const client = awayFrom('amqp:/');
  const [poison, receipt] = (await client.backlogMessages(queue('mail.dead'))).messages;
  await client.skip(queue('mail.dead'), [poison.id]);
  await client.replay(queue('mail.dead'), [receipt.id]);
  t.strictSame(valuesOf(await client.backlogMessages(queue('mail'))), ['receipt']);
});

await t.test('a list says what a frozen broker hides, and the next owner has every change', async (t) => {
  const client = new AdminClient({ url: endpoints.http, credentials: GUEST, fetch });
  const frozen = brokers.running[1];
  process.kill(frozen.pid, 'SIGSTOP');
  t.match((await client.backlogs()).problems.join(), /What broker \d+ has is missing/);
  process.kill(frozen.pid, 'SIGCONT');
  await frozen.stop();
  await untilBalanced(zookeeper, brokers.root, 1);
  await eventually(async () => (await client.backlogs()).problems.length === 0, 'a whole list');
  t.strictSame(await waiting(client), { audit: 1, billing: 3, jobs: 2, mail: 1, 'mail.dead': 0 });
});
