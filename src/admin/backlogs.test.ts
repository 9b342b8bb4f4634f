import t from 'tap';
import { OperationError } from '../../broker/operations/operation-error.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import {
  connected,
  group,
  KAFKA,
  namesOf,
  queue,
  startAdministered,
  topicTarget,
  valued,
  valuesOf,
} from './test-support/admin-broker.ts';

const broker = await startAdministered(t);
const { admin } = broker;
const channel = await (await broker.amqp()).createChannel();
const subscription = { kind: 'subscription', scope: KAFKA, name: 'audit', topic: 'orders' };

await admin.createTopic({ name: 'orders' });
await admin.createBacklog(subscription);
await admin.createBacklog(queue('shipping'), { topic: 'orders' });
await admin.createBacklog(queue('plain'));
await admin.publish(topicTarget('orders'), valued('a', 'poison', 'c'));
await admin.seek(group('billing'), [{ topic: 'orders', to: { offset: 1 } }]);

t.test('one view has groups, queues and subscriptions', async (t) => {
  const all = await admin.backlogs({ sort: 'messages', order: 'desc' });
  t.strictSame(
    all.items.map(({ kind, name, messages }) => [kind, name, messages]),
    [
      ['subscription', 'audit', 3],
      ['queue', 'shipping', 3],
      ['group', 'billing', 2],
      ['queue', 'plain', 0],
    ],
  );
  t.hasStrict(await admin.backlogs({ limit: 1 }), { total: 4, totals: { messages: 8 } });
  t.strictSame(namesOf(await admin.backlogs({ topic: 'orders', namespace: KAFKA })), ['audit', 'billing', 'shipping']);
  t.strictSame(namesOf(await admin.backlogs({ topic: 'orders', namespace: 'shop/eu' })), []);
  t.strictSame(namesOf(await admin.backlogs({ kind: 'queue', search: 'PL' })), ['plain']);
  t.equal(all.items[0].positions, undefined);
  t.hasStrict((await admin.backlogs({ kind: 'group', positions: true })).items[0].positions, [
    { offset: 1, endOffset: 3 },
  ]);
  await t.rejects(admin.backlogs({ kind: 'queues' }), { status: 404, reason: /the nearest is "queue"/ });
});

t.test("a group's next message is found and skipped", async (t) => {
  const kafka = await connected(t, broker.kafka().admin());
  const committed = async () =>
    (await kafka.fetchOffsets({ groupId: 'billing', topics: ['orders'] }))[0].partitions[0].offset;
  const [{ id, value }] = (await admin.backlogMessages(group('billing'), { limit: 1 })).messages;
  t.equal(value.data, 'poison');
  const logged = broker.log.length;
  await admin.skip(group('billing'), [id], { dryRun: true });
  t.equal(await committed(), '1');
  t.notMatch(broker.log.slice(logged).join(), /changed through/, 'a dry run is no change');
  t.strictSame(await admin.skip(group('billing'), [id]), { done: [id], failed: [] });
  t.equal(await committed(), '2');
  await t.rejects(admin.replay(group('billing'), [id]), { status: 400, reason: 'a group has no action replay' });
});

t.test('a subscription is named with its topic, and nothing else is', async (t) => {
  await t.rejects(admin.purge({ ...group('billing'), topic: 'other' }), {
    status: 400,
    reason: /not named by a topic/,
  });
  t.strictSame(valuesOf(await admin.backlogMessages(group('billing'), { topic: 'orders' })), ['c']);
  t.hasStrict(await admin.seek(subscription, [{ to: { by: 2 } }]), { moved: [{ from: 0, to: 2, skipped: 2 }] });
  t.strictSame(valuesOf(await admin.backlogMessages(subscription)), ['c']);
  t.hasStrict(await admin.backlog(subscription), { messages: 1, topic: 'orders' });
  await admin.deleteBacklog(subscription);
  await t.rejects(admin.backlog(subscription), { status: 404 });
});

t.test('a queue is configured, and a chosen dead letter is replayed', async (t) => {
  await admin.createBacklog(queue('dead'));
  await admin.configureBacklog(queue('plain'), { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' });
  const keyed = ['one', 'two'].map((value) => ({ key: 'plain', value }));
  await admin.publish({ kind: 'exchange', scope: '/', name: '' }, keyed);
  for (const _ of keyed) channel.reject(await channel.get('plain'), false);
  await eventually(async () => (await admin.backlog(queue('dead'))).messages === 2, 'both to be dead-lettered');
  const [letter] = (await admin.backlogMessages(queue('dead'), { text: 'two' })).messages;
  t.hasStrict(letter.deadLetter, { queue: 'plain', reason: 'rejected' });
  t.strictSame((await admin.replay(queue('dead'), [letter.id])).done, [letter.id]);
  t.equal(String((await channel.get('plain', { noAck: true })).content), 'two');
  t.strictSame(await admin.purge(queue('dead')), { purged: 1 });
});

t.test('any name survives in a path', async (t) => {
  for (const name of ['.', '..', '~', '~.', 'a/b', 'a/messages', '%2F?#&', '<é> +']) {
    await admin.createBacklog(queue(name));
    await admin.publish(queue(name), valued(name));
    t.equal((await admin.backlog(queue(name))).name, name);
    t.equal(String((await channel.get(name, { noAck: true })).content), name);
    await admin.deleteBacklog(queue(name));
  }
});

t.test('a kind that cannot be listed hides no other', async (t) => {
  const list = () => Promise.reject(new OperationError('unavailable', 'its owner is missing'));
  broker.view.operations.backlogs.register('outbox', async () => ({ kind: 'outbox', list }));
  const page = await admin.backlogs({ search: 'billing' });
  t.strictSame([page.total, page.problems], [1, ['Each outbox is missing: its owner is missing']]);
  await t.rejects(admin.backlogs({ kind: 'outbox' }), { status: 503, code: 'unavailable' });
});

t.test('a change that may have been made in part is logged with its user', async (t) => {
  const purge = () => Promise.reject(new OperationError('unavailable', 'its owner left'));
  broker.view.operations.backlogs.register('inbox', async () => ({ kind: 'inbox', purge }));
  await t.rejects(admin.purge({ kind: 'inbox', scope: '/', name: 'a' }), { status: 503 });
  t.match(
    broker.log.find((line) => line.includes('may have been made')),
    '"user":"admin"',
  );
});
