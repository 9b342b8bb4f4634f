import t from 'tap';
import { failing } from '../../../storage/test-support/storage-rig.ts';
import { AckType } from '../wire/commands.ts';
import { READ_RETRY_MS, SEEK_RECONNECT_MS } from './limits.ts';
import { ackSetFrom } from './positions.ts';
import { ConsumersRig, numbers } from './test-support/consumers-rig.ts';

const entry = (entryId, more = {}) => ({ ledgerId: 0, entryId, ...more });

t.test('an ack receipt waits for the disk, and the ack survives a power cut', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach([numbers(0, 70), '70']);
  const peer = await rig.subscribe('shared');
  const messageIds = peer.take().flatMap(({ id, value }) => (value === '1' || value === '65' ? [] : [id]));
  let finishWrite = () => {};
  const written = new Promise((resolve) => {
    finishWrite = resolve;
  });
  rig.before = (operation) => operation === 'append' && written;
  const acknowledging = peer.ask('ack', { ackType: AckType.individual, messageIds, requestId: 7n });
  await rig.settle();
  t.equal(peer.answers.at(-1).type, 'success');
  finishWrite();
  t.match(await acknowledging, { type: 'ackResponse', requestId: 7n });
  await rig.cutPower();
  t.same((await rig.subscribe('shared')).values(), ['1', '65']);
});

t.test('a batch can be acknowledged by a consumer that was never sent it', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach([numbers(0, 3), numbers(3, 6), numbers(6, 9), numbers(9, 12)]);
  const peer = await rig.subscribe('exclusive', { permits: 0 });
  await peer.ack([{ id: entry(6, { ackSet: ackSetFrom(2, 3) }) }], AckType.cumulative);
  await peer.ack([{ id: entry(12) }, { id: entry(20) }]);
  await peer.flow(100);
  t.same(peer.values(), ['5', '9', '10', '11'], 'and an id in the middle of one acknowledges nothing');
});

t.test('only a request to redeliver raises the count, which outlives the consumer', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach([['a', 'b'], 'c']);
  const counts = (peer) => peer.take().map(({ value, redeliveryCount }) => value + redeliveryCount);
  const peer = await rig.subscribe('shared');
  await peer.ack([peer.take()[0]]);
  await peer.ask('redeliver', { messageIds: [entry(0)] });
  t.same(counts(peer), ['b1']);
  await peer.ask('redeliver');
  t.same(counts(peer), ['b2', 'c1']);
  await peer.disconnect();
  t.same(counts(await rig.subscribe('shared')), ['b2', 'c1']);
});

t.test('a rewind stamps what follows with the new epoch', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach(numbers(0, 2));
  const peer = await rig.subscribe('exclusive', { consumerEpoch: 0 });
  await peer.ask('redeliver', { messageIds: [entry(3)], consumerEpoch: 1 });
  t.same(
    peer.frames.map(({ consumerEpoch, messageId }) => [consumerEpoch, messageId.entryId]),
    [
      [0, 1],
      [0, 3],
      [1, 1],
      [1, 3],
    ],
  );
});

t.test('a seek closes every consumer, is durable, and masks the start of a batch', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach([numbers(0, 4), numbers(4, 8)]);
  const [peer, other] = [await rig.subscribe('failover'), await rig.subscribe('failover')];
  await peer.ack([{ id: entry(8) }], AckType.cumulative);
  await peer.ask('seek', { messageId: entry(0, { ackSet: ackSetFrom(2, 4) }) });
  t.same(
    [peer.answers.at(-2).type, peer.answers.at(-1).type, other.answers.at(-1).type],
    ['closeConsumer', 'success', 'closeConsumer'],
  );
  t.match((await rig.subscribe('failover')).frames[0], { messageId: { entryId: 0 }, ackSet: [0b1100n] });
  await rig.cutPower();
  t.same((await rig.subscribe('failover')).values(), numbers(2, 8));
});

t.test("a reader's position outlasts the reconnection after a seek, but not for ever", async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publish('old');
  rig.clock.advance(5000);
  await rig.publish('new');
  const read = (more) => rig.subscribe('exclusive', { durable: false, ...more });
  const seek = { publishTime: rig.clock.nowMs() };
  const recent = await read({ startMessageRollbackSeconds: 2 });
  t.same(recent.values(), ['new']);
  await recent.ask('seek', seek);
  const again = await read();
  t.same(again.values(), ['new']);
  await again.ask('seek', seek);
  rig.clock.advance(SEEK_RECONNECT_MS);
  t.same((await read()).values(), ['old', 'new']);
  t.same(rig.subscriptions.list(rig.topic, 0), []);
});

t.test('unsubscribing needs the other consumers gone, or force', async (t) => {
  const rig = await ConsumersRig.start();
  const [peer, other] = [await rig.subscribe('shared'), await rig.subscribe('shared')];
  await t.rejects(peer.ask('unsubscribe'), { code: 'ConsumerBusy' });
  await peer.ask('unsubscribe', { force: true });
  t.same([other.answers.at(-1).type, rig.subscriptions.list(rig.topic, 0)], ['closeConsumer', []]);
});

t.test('deleting a topic closes its consumers and readers', async (t) => {
  const rig = await ConsumersRig.start();
  const peers = [
    await rig.subscribe('shared'),
    await rig.subscribe('exclusive', { subscription: 'r', durable: false }),
  ];
  await rig.topics.delete(rig.topic);
  await rig.settle();
  t.same(
    peers.map(({ answers }) => answers.at(-1).type),
    ['closeConsumer', 'closeConsumer'],
  );
  await t.rejects(rig.subscribe('shared'), { code: 'TopicNotFound' });
});

t.test('a failed read is logged and tried again', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publish('kept');
  await rig.restart();
  const peer = await rig.subscribe('shared', { permits: 0 });
  await rig.topics.log(rig.topic, 0);
  rig.before = failing('read');
  await peer.flow(5);
  t.match(rig.logger.lines.at(-1), { level: 'error', fields: { subscription: 's' } });
  rig.before = () => undefined;
  rig.clock.advance(READ_RETRY_MS);
  await rig.settle();
  t.same(peer.values(), ['kept']);
});
