import t from 'tap';
import { newPassword } from '../../../broker/users/passwords.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { Client, codecs } from '../../../src/client/index.ts';
import { InProcessCluster } from '../../../src/test-support/in-process-cluster.ts';
import { acl } from '../../kafka/test-support/logins.ts';

const codec = codecs.text;
const PAGE = { limit: 100, maxValueBytes: 100 };

const cluster = await InProcessCluster.start(2, { bundles: 4 });
const client = new Client(cluster.members[0].endpoints.native);
t.teardown(() => client.close().finally(() => cluster.stop()));
const [{ view }] = cluster.members;
const sources = await Promise.all(cluster.members.map((member) => member.view.operations.backlogs.get('subscription')));
const [source] = sources;

async function seeded(topic, partitionCount, values) {
  await view.topics.create({ name: topic, partitionCount });
  const target = await view.operations.targets.get('topic');
  const messages = values.map((value, index) => ({
    key: null,
    value: Buffer.from(value),
    headers: [],
    partition: index % partitionCount,
  }));
  await target.publish('broker', 'public/default', topic, messages);
  return { kind: 'subscription', scope: 'public/default', topic, name: 's' };
}

const waiting = async (id, from = source) => (await from.peek('broker', id, PAGE)).messages;
const textOf = (messages) => messages.map(({ value }) => String(value)).join('');

t.test('every broker shows a subscription whole, and can create, move and delete it', async (t) => {
  for (const [index, each] of sources.entries()) {
    const id = await seeded(`wide-${index}`, 8, [...'abcdefghij']);
    await t.rejects(each.describe('broker', id), { code: 'not_found' });
    await t.rejects(each.create('broker', id, { strat: 'earliest' }), { code: 'invalid' });
    await each.create('broker', id, { start: 'earliest' });
    await each.create('broker', { ...id, name: 'late' }, {});
    await t.rejects(each.create('broker', id, {}), { code: 'exists' });
    const listed = (await each.list('broker', {})).map(({ name, messages, positions }) => [
      name,
      messages,
      positions.length,
    ]);
    t.strictSame(listed.sort(), [
      ['late', 0, 8],
      ['s', 10, 8],
    ]);
    const local = await Promise.all(sources.map((one) => one.list('broker', { localOnly: true })));
    t.equal(local.flat().flatMap(({ positions }) => positions).length, 16);
    t.strictSame(await each.list('broker', { scope: 'other/place' }), []);

    t.equal(await each.purge('broker', id, { dryRun: true }), 10);
    t.equal(await each.purge('broker', id, {}), 10);
    t.match(await each.seek('broker', id, [{ partition: 1, to: { by: -1 } }], {}), [{ from: 2, to: 1, repeated: 1 }]);
    t.equal(textOf(await waiting(id, each)), 'j');
    await t.rejects(each.seek('broker', id, [{ partition: 8, to: 'latest' }], {}), { code: 'not_found' });
    for (const name of ['s', 'late']) await each.delete('broker', { ...id, name });
    t.strictSame(await each.list('broker', {}), []);
  }
});

t.test('a live consumer is shown, does not get a skipped message again, and follows a seek', async (t) => {
  const id = await seeded('live', 1, [...'abc']);
  const consumer = await client.subscribe({
    topic: 'live',
    subscription: 's',
    type: 'shared',
    start: 'earliest',
    name: 'worker',
    codec,
  });
  const received = [await consumer.receive(), await consumer.receive(), await consumer.receive()];
  t.has(await source.describe('broker', id), {
    state: 'Shared',
    messages: 3,
    unacknowledged: 3,
    members: [{ id: 'worker', unacknowledged: 3 }],
  });
  const [, poison] = await waiting(id);
  t.equal(poison.isHeld, true);
  t.match(await source.skip('broker', id, [poison.id, 'live:0:9', 'junk'], {}), {
    done: [poison.id],
    failed: [{ id: 'live:0:9' }, { id: 'junk' }],
  });
  t.strictSame((await source.skip('broker', id, [poison.id], {})).done, []);
  t.equal(textOf(await waiting(id)), 'ac');
  for (const message of received) consumer.nack(message, 0);
  t.equal(textOf([await consumer.receive(), await consumer.receive()]), 'ac');
  await t.rejects(source.delete('broker', id), { code: 'busy' });

  await source.seek('broker', id, [{ to: { offset: 1 } }], {});
  const again = [await consumer.receive(), await consumer.receive()];
  t.equal(textOf(again), 'bc');
  for (const message of again) await consumer.ack(message);
  await eventually(async () => (await source.describe('broker', id)).messages === 0, 'the acknowledgements');
  await consumer.close();
});

t.test('seeing takes the right to describe the topic, and all else the right to read it', async (t) => {
  const id = await seeded('guarded', 1, ['a']);
  await source.create('broker', id, { start: 'earliest' });
  const viewer = { name: 'viewer' };
  await view.users.put({ ...viewer, tags: [], password: await newPassword('unused') });
  t.strictSame(await source.list(viewer, {}), []);
  await t.rejects(source.describe(viewer, id), { code: 'forbidden' });
  await view.acls.add(acl('viewer', 'describe', 'topic', 'guarded'));
  t.match(await source.list(viewer, {}), [{ topic: 'guarded', messages: 1 }]);
  const attempts = [
    () => source.peek(viewer, id, PAGE),
    () => source.purge(viewer, id, {}),
    () => source.skip(viewer, id, ['guarded:0:0'], {}),
    () => source.create(viewer, { ...id, name: 'new' }, {}),
    () => source.delete(viewer, id),
  ];
  for (const attempt of attempts) await t.rejects(attempt, { code: 'forbidden' });
});

t.test('a position says when its next message only waits for its delivery time', async (t) => {
  const id = await seeded('scheduled', 1, []);
  const consumer = await client.subscribe({ topic: id.topic, subscription: id.name, type: 'shared', codec });
  const producer = await client.createProducer({ topic: id.topic, codec });
  await producer.send('tomorrow', { deliverAtMs: Date.now() + 86_400_000 });
  await producer.send('now');
  t.equal((await consumer.receive({ timeoutMs: 30_000 }))?.value, 'now');
  for (const each of sources) t.has((await each.describe('broker', id)).positions, [{ offset: 0, isDelayed: true }]);
  await source.skip('broker', id, [(await waiting(id))[0].id], {});
  t.has((await source.describe('broker', id)).positions, [{ offset: 1, messages: 1, isDelayed: undefined }]);
  await consumer.close();
});
