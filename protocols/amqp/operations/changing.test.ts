import t from 'tap';
import { deferred } from '../../../storage/deferred.ts';
import { send, take } from '../test-support/cluster-rig.ts';
import { until } from '../test-support/harness.ts';
import { startOperations } from '../test-support/operations-rig.ts';
import { methodNumber } from '../wire/methods.ts';

const KINDS = { classic: {}, quorum: { 'x-queue-type': 'quorum' }, joined: { 'x-topic': 'orders' } };

for (const [kind, args] of Object.entries(KINDS)) {
  t.test(`a ${kind} queue skips ready, returned and held messages, and the holder may still answer`, async (t) => {
    const { channel, client, source, id, idsOf, publish, describe, bodies, clock } = await startOperations(t);
    await channel.assertQueue('dead');
    await channel.assertQueue('q', {
      deadLetterExchange: '',
      deadLetterRoutingKey: 'dead',
      arguments: { ...args, 'x-consumer-timeout': 1000 },
    });
    await publish('queue', 'q', ...'abcdefg');
    channel.nack(await channel.get('q'));
    await channel.checkQueue('q');
    const first = await idsOf('q', 'a', 'f');
    t.same(await source.skip('broker', id('q'), first, { dryRun: true }), { done: first, failed: [] });
    t.same(await source.skip('broker', id('q'), first, {}), { done: first, failed: [] });
    t.match(await source.skip('broker', id('q'), [first[0], 'x'], {}), {
      failed: [{ reason: /not in the queue/ }, { id: 'x' }],
    });

    const held = [];
    await channel.prefetch(3);
    await channel.consume('q', (message) => held.push(message));
    await until(() => held.length === 3);
    await source.skip('broker', id('q'), await idsOf('q', 'b', 'd'), {});
    await until(() => held.length === 5);
    t.same(
      held.map(({ content }) => String(content)),
      [...'bcdeg'],
      'their share of the prefetch is free',
    );
    channel.nack(held[2], false, false);
    for (const index of [1, 3]) channel.ack(held[index]);
    await channel.checkQueue('q');
    t.same(await bodies('q'), ['g']);
    channel.ack(held[4]);
    await channel.checkQueue('q');
    clock.advance(5000);
    channel.ack(held[0]);
    t.same(await take(client, 'dead'), [], 'the channel is open, with no timeout and no dead letter');
    t.has(await describe('q'), { messages: 0, bytes: 0, unacknowledged: 0, members: [{ unacknowledged: 0 }] });
  });

  t.test(`a replay goes to the ${kind} queue where the message died, and to nobody else`, async (t) => {
    const { channel, client, source, id, idsOf, peek, bodies } = await startOperations(t);
    await channel.assertQueue('dead');
    await channel.assertQueue('q', { deadLetterExchange: '', deadLetterRoutingKey: 'dead', arguments: args });
    await channel.assertQueue('other', { arguments: args });
    for (const queue of ['q', 'other']) await channel.bindQueue(queue, 'amq.topic', 'order.*');
    for (const body of 'abc')
      channel.publish('amq.topic', 'order.paid', Buffer.from(body), { messageId: body, headers: { n: 1 } });
    await channel.waitForConfirms();
    for (const _ of 'abc') channel.reject(await channel.get('q'), false);
    await until(async () => (await peek('dead')).length === 3);
    t.same((await peek('dead'))[0].deadLetter, { queue: 'q', reason: 'rejected', count: 1 });
    const ids = await idsOf('dead', 'b', 'c');
    const outcomes = await Promise.all([1, 2].map(() => source.replay('broker', id('dead'), ids)));
    t.same(
      outcomes.map(({ done }) => done),
      [ids, []],
      'a request that is sent twice replays once',
    );
    t.same([await bodies('dead'), await bodies('q'), await take(client, 'other')], [['a'], ['b', 'c'], [...'abc']]);
    const again = await channel.get('q');
    t.has(again, {
      fields: { exchange: 'amq.topic', routingKey: 'order.paid' },
      properties: { messageId: 'b', headers: { n: 1 } },
    });
    channel.reject(again, false);
    await until(async () => (await peek('dead')).length === 2);
    t.equal((await peek('dead'))[1].deadLetter?.count, 2);
  });
}

t.test('a replayed message stays until its copy is synced, and for good if there is none', async (t) => {
  const { channel, source, id, idsOf, bodies, publish, store, messageClock } = await startOperations(t);
  for (const queue of ['dead', 'q']) await channel.assertQueue(queue);
  await channel.assertQueue('doomed', { expires: 1000 });
  await channel.assertQueue('full', { maxLength: 0, arguments: { 'x-overflow': 'reject-publish' } });
  await publish('queue', 'dead', 'a');
  const ids = await idsOf('dead', 'a');
  const replay = (to?: string) => source.replay('broker', id('dead'), ids, to);
  t.match((await replay()).failed, [{ reason: /no dead letter/ }]);
  t.match((await replay('full')).failed, [{ reason: /is full/ }]);
  await t.rejects(replay('missing'), { code: 'not_found' });
  store.beforeAppend = () => Promise.reject(new Error('the disk failed'));
  t.match((await replay('q')).failed, [{ reason: /could not be stored/ }]);
  store.beforeAppend = async () => messageClock.advance(1000);
  t.match((await replay('doomed')).failed, [{ reason: /no queue 'doomed'/ }]);
  t.same(await bodies('dead'), ['a']);

  const [asked, written] = [deferred<string | undefined>(), deferred()];
  store.beforeAppend = (_, durability) => {
    asked.resolve(durability);
    return written.promise;
  };
  const replaying = replay('q');
  t.equal(await asked.promise, 'fsync');
  t.same(await bodies('dead'), ['a']);
  written.resolve();
  t.same([(await replaying).done, await bodies('dead'), await bodies('q')], [ids, [], ['a']]);
});

t.test('a message whose answer waits for a commit cannot be skipped, nor its partition moved', async (t) => {
  const { connection, source, id, idsOf, publish } = await startOperations(t);
  const channel = await connection.createChannel();
  await channel.assertQueue('q', { arguments: { 'x-topic': 'orders' } });
  await publish('queue', 'q', 'a');
  await channel.rpc(methodNumber('tx.select'), {}, methodNumber('tx.select-ok'));
  channel.ack(await channel.get('q'));
  await channel.checkQueue('q');
  t.match((await source.skip('broker', id('q'), await idsOf('q', 'a'), {})).failed, [{ reason: /transaction/ }]);
  await t.rejects(source.seek('broker', id('q'), [{ to: 'latest' }], {}), { code: 'busy' });
});

for (const type of ['classic', 'quorum']) {
  t.test(
    `a joined ${type} queue seeks both ways, and an old acknowledgement does not settle a new delivery`,
    async (t) => {
      const { channel, client, source, id, publish, bodies, describe } = await startOperations(t);
      await source.create('broker', id('q'), { type, topic: 'orders' });
      await publish('topic', 'orders', ...'abcde');
      const seek = (to, options = {}) => source.seek('broker', id('q'), [{ to }], options);
      channel.ack(await channel.get('q'));
      const stale = await channel.get('q');
      channel.nack(await channel.get('q'));
      await channel.checkQueue('q');
      t.has(await seek({ by: 2 }, { dryRun: true }), [{ topic: 'orders', partition: 0, from: 1, to: 3, skipped: 2 }]);
      t.same(await bodies('q'), [...'bcde']);
      t.has(await seek({ offset: 1 }), [{ to: 1 }]);
      const fresh = await channel.get('q');
      channel.ack(stale);
      channel.nack(fresh);
      t.same((await take(client, 'q')).sort(), [...'bcde']);
      await channel.checkQueue('q');
      t.has(await seek('earliest'), [{ from: 5, to: 0, repeated: 5 }]);
      t.has(await describe('q'), { messages: 5, unacknowledged: 0, attributes: { ready: 5, type } });
      t.same(
        [
          await source.purge('broker', id('q'), { dryRun: true }),
          await source.purge('broker', id('q'), {}),
          await bodies('q'),
        ],
        [5, 5, []],
      );
      await t.rejects(source.seek('broker', id('q'), [{ partition: 1, to: 'latest' }], {}), { code: 'not_found' });
    },
  );
}

t.test('queues are created, configured by a policy of their own, and deleted', async (t) => {
  const { channel, client, source, id, describe, bodies } = await startOperations(t);
  const configure = (settings) => source.configure('broker', id('a.b'), settings);
  await source.create('broker', id('a.b'), { arguments: { 'x-message-ttl': 60_000 } });
  await source.create('broker', id('a-b'), {});
  await t.rejects(source.create('broker', id('a.b'), {}), { code: 'exists' });
  await t.rejects(source.create('broker', id('c'), { durible: true }), {
    code: 'invalid',
    message: /durable.*"durible"/,
  });
  await t.rejects(source.create('broker', { ...id('c'), scope: 'missing' }, {}), { code: 'not_found' });
  await t.rejects(source.seek('broker', id('a.b'), [{ to: 'latest' }], {}), { code: 'invalid' });
  await configure({ 'max-length': 1 });
  await configure({ 'message-ttl': 1000 });
  for (const body of 'xy') for (const queue of ['a.b', 'a-b']) await send(client, queue, body);
  t.same([await bodies('a.b'), await bodies('a-b')], [['y'], ['x', 'y']]);
  t.has((await describe('a.b')).attributes, {
    durable: true,
    policy: 'queue:a.b',
    effectivePolicy: { 'max-length': 1, 'message-ttl': 1000 },
  });
  await t.rejects(configure({ 'delivery-limit': 1 }), {
    code: 'invalid',
    message: /classic queue takes only .*max-length/,
  });
  await t.rejects(configure({ 'max-length': -1 }), { code: 'invalid', message: /^Validation failed: -1 is not/ });
  await t.rejects(configure({ 'message-ttl': 90_000 }), { code: 'invalid', message: /overrule/ });
  await configure({ 'max-length': null, 'message-ttl': null });
  t.equal((await describe('a.b')).attributes.policy, null);
  await channel.assertQueue('mine', { exclusive: true });
  await t.rejects(source.delete('broker', id('mine')), { code: 'busy' });
  await source.delete('broker', id('a.b'));
  await t.rejects(channel.checkQueue('a.b'), { code: 404 });
});

t.test('a waiting forwarder shows its backlog, and can skip and seek', async (t) => {
  const { channel, client, source, id, describe, bodies, idsOf, publish, view } = await startOperations(t, 'forwarder');
  await view.topics.create({ name: 'orders', partitionCount: 1 });
  await source.create('broker', id('f'), { topic: 'orders', exchange: 'amq.direct' });
  await t.rejects(source.create('broker', id('f'), { topic: 'orders', exchange: 'x' }), { code: 'exists' });
  await publish('topic', 'orders', ...'abc');
  t.match(await describe('f'), { state: 'waiting', messages: 3, attributes: { reason: /no bindings/ } });
  const ids = await idsOf('f', 'b');
  t.match(await source.skip('broker', id('f'), [...ids, 'orders:0:9'], {}), {
    done: ids,
    failed: [{ id: 'orders:0:9' }],
  });
  t.same(await bodies('f'), ['a', 'c']);
  await channel.assertQueue('q');
  await channel.bindQueue('q', 'amq.direct', 'fixed');
  await source.configure('broker', id('f'), { routingKey: 'fixed' });

  t.same(await take(client, 'q', 2), ['a', 'c']);
  t.has(await source.seek('broker', id('f'), [{ to: { offset: 1 } }], {}), [{ from: 3, to: 1, repeated: 2 }]);
  t.same(await take(client, 'q', 2), ['b', 'c']);
  await until(async () => (await describe('f')).messages === 0);
  t.has(await source.list('broker', {}), [{ name: 'f', state: 'running', positions: [{ offset: 3 }] }]);
  await source.delete('broker', id('f'));
  t.same(await source.list('broker', {}), []);
});
