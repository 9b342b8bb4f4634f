// Each action is done in the page, and its effect is looked for with a client.
import t, { type Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { button, confirm, field, link, openDialog, rowOf, see } from './browser.ts';
import { openStage, visit } from './stage.ts';

const stage = await openStage();
const { admin, kafka, producer, channel, native } = stage;
t.teardown(() => stage[Symbol.asyncDispose]());

/** One for each test, since kafkajs goes on asking about a topic that has been deleted. */
function kafkaAdminFor(test: Test) {
  const kafkaAdmin = kafka.admin();
  test.teardown(() => kafkaAdmin.disconnect());
  return kafkaAdmin;
}

t.test('a topic is created, configured, published to, purged and deleted', async (t) => {
  const kafkaAdmin = kafkaAdminFor(t);
  const page = await visit(t, stage, { at: '#/topics', expectedErrors: /400|404/ });
  await see(page, 'No topics yet');
  const creation = await openDialog(page, 'Create topic', {
    Name: 'stock',
    Partitions: '2',
    Settings: 'retention.ms=soon',
  });
  await button(creation, 'Create').click();
  await see(creation.getByRole('alert'), 'retention.ms');
  await field(creation, 'Settings').fill('retention.ms = 86400000\nmax.message.bytes=5000');
  await confirm(creation);
  await see(page, 'This topic has no messages');

  await confirm(await openDialog(page, 'Configure', { Settings: 'retention.ms=3600000', Partitions: '3' }));
  t.has(await admin.topic({ name: 'stock' }), { partitionCount: 3 });
  t.same((await admin.topic({ name: 'stock' })).config, { 'retention.ms': '3600000' });

  const reader = await native.subscribe({ topic: 'stock', subscription: 'reader' });
  const message = { Value: '00 ff 1', Format: 'Hex', Key: 'tea', Partition: '2', Headers: 'origin=a=b' };
  const publishing = await openDialog(page, 'Publish', message);
  await button(publishing, 'Publish').click();
  await see(publishing, 'not pairs of hex digits');
  await field(publishing, 'Value').fill('00 ff 10');
  await confirm(publishing);
  await see(page, 'Published at offset 0 in partition 2.');
  t.has(await reader.receive({ timeoutMs: 30_000 }), {
    key: 'tea',
    value: Buffer.of(0, 255, 16),
    properties: { origin: 'a=b' },
  });
  await reader.close();

  await see(page, 'Offset 0 in partition 2 of stock');
  const purge = await openDialog(page, 'Purge');
  await see(purge, /Its 1 message .* deleted for good/);
  await see(purge, 'the subscription reader');
  await confirm(purge);
  t.has(
    (await kafkaAdmin.fetchTopicOffsets('stock')).find(({ partition }) => partition === 2),
    { low: '1', high: '1' },
  );

  await confirm(await openDialog(page, 'Delete'));
  await see(page, 'No topics yet');
  t.same(await kafkaAdmin.listTopics(), []);
});

t.test('a queue is created, configured, published to, purged and deleted', async (t) => {
  const page = await visit(t, stage, { at: '#/backlogs', expectedErrors: /404/ });
  await see(page, 'Publish to an exchange');
  await confirm(
    await openDialog(page, 'Create', { Kind: 'AMQP queue', Name: 'jobs', Arguments: 'x-message-ttl=600000' }),
  );
  await channel.assertQueue('jobs', { messageTtl: 600_000 });

  await confirm(await openDialog(page, 'Publish', { Value: '{"job":1}', Headers: 'tenant=7' }));
  t.has(await channel.get('jobs', { noAck: true }), {
    content: Buffer.from('{"job":1}'),
    properties: { headers: { tenant: '7' } },
  });

  await confirm(await openDialog(page, 'Configure', { Policy: 'max-length=3' }));
  for (const index of range(5)) channel.sendToQueue('jobs', Buffer.from(`job ${index}`));
  await channel.waitForConfirms();
  const purge = await openDialog(page, 'Purge');
  await see(purge, /never get the 3 messages/);
  t.has(await channel.checkQueue('jobs'), { messageCount: 3 }, 'the limit holds, and the preview takes nothing');
  await confirm(purge);
  t.has(await channel.checkQueue('jobs'), { messageCount: 0 });

  await link(page.getByRole('main'), 'Backlogs').click();
  const publishing = await openDialog(page, 'Publish to an exchange', {
    Exchange: 'amq.direct',
    'Routing key': 'work',
    Value: 'routed',
  });
  await button(publishing, 'Publish').click();
  await see(publishing, 'it was not stored');
  await channel.bindQueue('jobs', 'amq.direct', 'work');
  await confirm(publishing);

  await link(page, 'jobs').click();
  const deletion = await openDialog(page, 'Delete');
  await see(deletion, 'It has 1 message waiting');
  await confirm(deletion);
  await see(page, 'No backlogs yet');
});

t.test('a group is created, and moved after a preview', async (t) => {
  const kafkaAdmin = kafkaAdminFor(t);
  const startMs = Date.UTC(2024, 0, 1);
  await admin.createTopic({ name: 'events', config: { 'retention.ms': -1 } });
  await producer.send({
    topic: 'events',
    messages: range(10).map((index) => ({ value: `event ${index}`, timestamp: String(startMs + index * 60_000) })),
  });
  const committed = async () =>
    (await kafkaAdmin.fetchOffsets({ groupId: 'audit', topics: ['events'] }))[0].partitions[0].offset;
  const page = await visit(t, stage, { at: '#/backlogs', expectedErrors: /404/ });
  await see(page, 'Publish to an exchange');
  await confirm(await openDialog(page, 'Create', { Kind: 'Kafka group', Name: 'audit', Topic: 'events' }));
  t.equal(await committed(), '10');

  for (const [fields, preview, offset] of [
    [{ To: 'An offset', Offset: '4' }, '6 messages to be delivered again, and 0 skipped', '4'],
    [{ To: 'A time', Time: '2024-01-01T00:07' }, '0 messages to be delivered again, and 3 skipped', '7'],
    [{ To: 'Forwards or back', By: '-1' }, '1 message to be delivered again', '6'],
    [{ To: 'The start' }, '6 messages to be delivered again', '0'],
  ] as const) {
    const before = await committed();
    const dialog = await openDialog(page, 'Move', fields);
    await see(dialog, preview);
    t.equal(await committed(), before, 'a preview moves nothing');
    await confirm(dialog);
    t.equal(await committed(), offset);
  }
  await confirm(await openDialog(page, 'Purge'));
  t.equal(await committed(), '10');
  await confirm(await openDialog(page, 'Delete'));
  t.same((await kafkaAdmin.listGroups()).groups, []);
});

t.test('a subscription and a forwarder are created, a cursor is moved, and the forwarder is mended', async (t) => {
  const page = await visit(t, stage, { at: '#/backlogs' });
  await see(page, 'Publish to an exchange');
  await confirm(
    await openDialog(page, 'Create', {
      Kind: 'Native subscription',
      Name: 'export',
      Topic: 'events',
      'Start at': "The topic's start",
    }),
  );
  await see(page, 'Choose all 10');
  await confirm(await openDialog(page, 'Move', { To: 'An offset', Offset: '8' }));
  const consumer = await native.subscribe({ topic: 'events', subscription: 'export' });
  t.equal(String((await consumer.receive({ timeoutMs: 30_000 }))?.value), 'event 8');

  await channel.assertQueue('copies');
  await channel.bindQueue('copies', 'amq.fanout', '');
  await link(page.getByRole('main'), 'Backlogs').click();
  const forwarder = { Name: 'copier', Topic: 'events', 'Start at': "The topic's start", Exchange: 'misspelt' };
  await confirm(await openDialog(page, 'Create', { Kind: 'Forwarder, from a topic to an exchange', ...forwarder }));
  await see(page.getByRole('note'), 'misspelt');
  await confirm(await openDialog(page, 'Configure', { Exchange: 'amq.fanout' }));
  await eventually(async () => (await channel.checkQueue('copies')).messageCount === 10, 'the copies');

  await page.goto(`${stage.broker.endpoints.http}/#/topics/public%2Fdefault/events?tab=readers`);
  await see(rowOf(page, 'copier'), 'AMQP forwarder');
  await see(rowOf(page, 'export'), 'Native subscription');
});

t.test('a connection is found and closed', async (t) => {
  const page = await visit(t, stage, { at: '#/connections' });
  await see(page, 'checkout');
  await field(page, 'Search connections').fill('mailer');
  await see(page, /^1 connection$/);
  const closed = new Promise((resolve) => channel.on('close', resolve));
  await page.getByRole('button', { name: /^Close / }).click();
  await confirm(page.getByRole('dialog'));
  await closed;
  await see(page, 'No connection matches');
  t.same((await admin.connections({ protocol: 'amqp' })).items, []);
});
