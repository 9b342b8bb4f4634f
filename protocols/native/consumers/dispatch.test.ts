import t from 'tap';
import { Traffic } from '../../../broker/operations/traffic.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { filterBatch } from '../../../storage/records/batch-rebuild.ts';
import { buildMarker } from '../../../storage/records/marker.ts';
import { compressed, ENCODINGS } from '../../../storage/records/test-support/batches.ts';
import { batchOf } from '../../../storage/test-support/storage-rig.ts';
import { MAX_FRAME_BYTES } from '../limits.ts';
import { originOf } from '../messages/details.ts';
import { SubscriptionType } from '../wire/commands.ts';
import { decodeContent } from '../wire/frames.ts';
import { Consumer } from './consumer.ts';
import { Dispatcher } from './dispatcher.ts';
import { MAX_UNACKED_READER, MAX_UNACKED_SHARED } from './limits.ts';
import { RedeliveryCounts } from './redelivery-counts.ts';
import { Shared } from './strategies.ts';
import { ConsumersRig, numbers } from './test-support/consumers-rig.ts';

const entries = (peer) => peer.frames.map(({ messageId }) => messageId.entryId);
const activity = (peer) =>
  peer.answers.filter(({ type }) => type === 'activeConsumerChange').map(({ isActive }) => isActive);
const MIB = 1024 * 1024;

t.test('a batch goes whole on any permit, and the debt is paid before the next', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach([numbers(0, 5), numbers(5, 10), '10']);
  const peer = await rig.subscribe('exclusive', { permits: 2 });
  t.same(peer.values(), numbers(0, 5));
  await peer.flow(3);
  t.same(peer.values(), []);
  await peer.flow(6);
  t.same(entries(peer), [0, 10, 21]);
});

t.test('a rewind sends a batch under the id that it had, though a lone message followed it', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publishEach([numbers(0, 3), '3']);
  const peer = await rig.subscribe('exclusive');
  await peer.ask('redeliver');
  t.same(entries(peer), [0, 7, 0, 7]);
});

t.test('a batch is converted once for all its readers, whole or record by record', async (t) => {
  const rig = await ConsumersRig.start();
  const peers = [];
  for (const subscription of numbers(0, 6)) {
    const peer = await rig.subscribe('exclusive', { subscription, permits: subscription % 2 ? 1 : 9 });
    await peer.flow(9);
    peers.push(peer);
  }
  await rig.append(compressed(batchOf(numbers(0, 3)), ENCODINGS.at(-1)));
  const frames = () => peers.flatMap((peer) => peer.frames);
  await eventually(() => frames().length === 3 * 1 + 3 * 3, 'every delivery');
  t.equal(new Set(frames().map(({ content }) => content)).size, 1 + 3);
});

t.test('Shared serves a lower priority only while the higher has no credit', async (t) => {
  const rig = await ConsumersRig.start();
  const reserve = await rig.subscribe('shared', { priorityLevel: 1 });
  const first = await rig.subscribe('shared', { permits: 2 });
  const second = await rig.subscribe('shared', { permits: 2 });
  await rig.publishEach(numbers(0, 5));
  t.same([first.values(), second.values(), reserve.values()], [['0', '2'], ['1', '3'], ['4']]);
});

t.test('Failover tells its consumers who is active, and moves what is unacknowledged', async (t) => {
  const rig = await ConsumersRig.start({ partitionCount: 2 });
  const join = (consumerName) => rig.subscribe('failover', { topic: 'topic-partition-0', consumerName });
  const b = await join('b');
  await rig.publishEach(numbers(0, 3));
  await b.ack(b.take().slice(0, 1));
  const a = await join('a');
  t.same([a.values(), b.values()], [['1', '2'], []]);
  await a.disconnect();
  t.same([activity(a), activity(b), b.values()], [[true], [true, false, true], ['1', '2']]);
});

t.test('a slow socket gets nothing until it has room, and the others get its share', async (t) => {
  const rig = await ConsumersRig.start();
  const slow = await rig.subscribe('shared');
  const other = await rig.subscribe('shared', { permits: 2 });
  await slow.setRoom(false);
  await rig.publishEach(numbers(0, 3));
  t.same([slow.values(), other.values()], [[], ['0', '1']]);
  await slow.setRoom(true);
  t.same(slow.values(), ['2']);
});

t.test('unacknowledged messages are bounded', async (t) => {
  const rig = await ConsumersRig.start();
  const shared = await rig.subscribe('shared', { permits: 1e6 });
  const reader = await rig.subscribe('exclusive', { subscription: 'r', durable: false, permits: 1e6 });
  const values = Array(5000).fill('x');
  const batches = MAX_UNACKED_READER / 5000 + 1;
  for (let count = 0; count < batches; count++) await rig.append(batchOf(values));
  t.match(await shared.ask('consumerStats'), { unackedMessages: MAX_UNACKED_SHARED, blockedOnUnackedMessages: true });
  await shared.ack([{ id: shared.frames[0].messageId }]);
  t.equal(shared.frames.length, MAX_UNACKED_SHARED / 5000 + 1);
  t.equal(reader.frames.length, batches);
  t.ok((await reader.ask('consumerStats')).unackedMessages <= MAX_UNACKED_READER);
});

t.test('delayed messages come in order of time, let others pass and survive a power cut', async (t) => {
  const rig = await ConsumersRig.start();
  const startMs = rig.clock.nowMs();
  const before = await rig.subscribe('shared');
  for (const seconds of [5, 2, 7, 1, 6, 3, 4])
    await rig.publish(`${seconds}`, { deliverAtTime: startMs + seconds * 1000 });
  await rig.publish('now');
  const arrived = before.take();
  t.match(arrived, { length: 1, 0: { value: 'now' } });
  await before.ask('ack', { ackType: 0, messageIds: [arrived[0].id], requestId: 2n });
  await rig.cutPower();
  const peer = await rig.subscribe('keyShared');
  for (const second of numbers(1, 8)) {
    rig.clock.advance(999);
    await rig.settle();
    t.same(peer.values(), []);
    rig.clock.advance(1);
    await rig.settle();
    t.match(peer.take(), { length: 1, 0: { value: second, redeliveryCount: 0 } });
  }
});

t.test('a delay holds no timer without consumers, and does not apply to Exclusive', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.publish('later', { deliverAtTime: rig.clock.nowMs() + 3_600_000 });
  const timers = rig.clock.pendingTimers;
  await (await rig.subscribe('shared')).disconnect();
  t.equal(rig.clock.pendingTimers, timers);
  t.same((await rig.subscribe('exclusive')).values(), ['later']);
});

t.test('the chunks of a message wait for their consumer, while other messages pass', async (t) => {
  const rig = await ConsumersRig.start();
  const first = await rig.subscribe('shared', { permits: 1 });
  const second = await rig.subscribe('shared');
  for (const chunkId of [0, 1, 2])
    await rig.publish(`${chunkId}`, { uuid: 'u', chunkId, numChunks: 3, totalChunkedSize: 3 });
  await rig.publish('other');
  await first.flow(5);
  t.same([first.values(), second.values()], [numbers(0, 3), ['other']]);
});

t.test('aborted records and markers are neither delivered nor the last message', async (t) => {
  const rig = await ConsumersRig.start();
  const transact = async (id, values, committed) => {
    await rig.append(batchOf(values, { producer: { id, sequence: 0, transactional: true } }));
    if (committed !== undefined)
      await rig.append(buildMarker({ producerId: id, producerEpoch: 0, committed, timestampMs: 1 }));
  };
  const peer = await rig.subscribe('exclusive');
  await transact(1, numbers(0, 9), false);
  t.match(await peer.ask('getLastMessageId'), { lastMessageId: { entryId: -1 } });
  await transact(2, ['a', 'b'], true);
  await transact(3, numbers(0, 40), false);
  await transact(4, ['open'], undefined);
  t.same(peer.values(), ['a', 'b']);
  t.match(await peer.ask('getLastMessageId'), { lastMessageId: { entryId: 20, batchIndex: 1 } });
});

t.test('a batch with gaps goes record by record, under its own offsets', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.append(await filterBatch(batchOf(numbers(0, 5)), ({ offset }) => offset === 0 || offset === 3));
  const peer = await rig.subscribe('exclusive', { readCompacted: true });
  const messages = peer.take();
  t.same(
    [messages.map(({ value }) => value), entries(peer)],
    [
      ['0', '3'],
      [1, 7],
    ],
  );
  t.match(await peer.ask('getLastMessageId'), { lastMessageId: { entryId: 7 } });
  await peer.ack(messages);
  t.match(await peer.ask('consumerStats'), { backlog: 0 });
});

t.test('a batch whose start was deleted goes record by record', async (t) => {
  const rig = await ConsumersRig.start();
  await rig.append(batchOf(numbers(0, 4)));
  await rig.log.deleteBefore(2);
  const peer = await rig.subscribe('exclusive');
  t.same(
    [peer.values(), entries(peer)],
    [
      ['2', '3'],
      [5, 7],
    ],
  );
  t.match(await peer.ask('getLastMessageId'), { lastMessageId: { entryId: 7 } });
});

t.test('a batch over the frame limit goes record by record, and a record over it in chunks', async (t) => {
  const rig = await ConsumersRig.start();
  const huge = 'h'.repeat(6 * MIB);
  await rig.append(batchOf(['a'.repeat(MIB), huge]));
  const peer = await rig.subscribe('shared');
  t.same(entries(peer), [1, 3, 3]);
  t.ok(peer.frames.every(({ content }) => content.length < MAX_FRAME_BYTES));
  const chunks = peer.frames.slice(1).map(({ content }) => decodeContent(content));
  t.match(chunks[1].metadata, {
    uuid: chunks[0].metadata.uuid,
    chunkId: 1,
    numChunks: 2,
    totalChunkedSize: huge.length,
  });
  t.ok(Buffer.concat(chunks.map(({ payload }) => payload)).toString() === huge);
  const start = { durable: false, subscription: 'r', startMessageId: { ledgerId: 0, entryId: 0, batchIndex: 1 } };
  t.same(entries(await rig.subscribe('exclusive', start)), [3, 3], 'a reader starts inside it all the same');
});

t.test('a record whose key or headers fit no frame is delivered without them, and says so', async (t) => {
  const rig = await ConsumersRig.start();
  const [huge, small] = [Buffer.alloc(6 * MIB, 'h'), Buffer.from('s')];
  const headers = [
    { name: 'huge', value: huge },
    { name: 'small', value: small },
  ];
  await rig.append(buildBatch([{ timestampMs: 1, key: small, value: small, headers }]));
  await rig.append(buildBatch([{ timestampMs: 1, key: huge, value: Buffer.of(), headers: [] }]));
  await rig.append(buildBatch([{ timestampMs: 1, key: huge, value: huge, headers }]));
  const peer = await rig.subscribe('keyShared');
  t.ok(peer.frames.every(({ content }) => content.length < MAX_FRAME_BYTES));
  const contents = peer.frames.map(({ content }) => decodeContent(content));
  t.strictSame(
    contents.map(({ metadata }) => [
      metadata.partitionKey?.toString(),
      metadata.properties.map(({ name, value }) => `${name}=${value}`).join(),
    ]),
    [
      ['s', 'small=s,native.omitted=1'],
      [undefined, 'native.omitted=1'],
      [undefined, 'small=s,native.omitted=2'],
      [undefined, 'small=s,native.omitted=2'],
    ],
  );
  t.ok(Buffer.concat(contents.map(({ payload }) => payload)).equals(Buffer.concat([small, huge])));
  await peer.ack(peer.take());
  t.match(await peer.ask('consumerStats'), { backlog: 0 });
});

t.test('converted forms count against the budget for parsed batches', async (t) => {
  const rig = await ConsumersRig.start();
  const parsedFirst = async () => {
    const reader = await rig.subscriptions.openReader(rig.topic, 0, 'earliest');
    return (await reader.read(0).finally(() => reader.close())).batch;
  };
  // Parsed, they take under two thirds of the rig's 64 MiB.
  for (let count = 0; count < 10; count++) await rig.append(batchOf(['x'.repeat(4 * MIB)]));
  const before = await parsedFirst();
  t.equal((await rig.subscribe('exclusive')).frames.length, 10);
  t.ok((await parsedFirst()) !== before, 'the oldest has made room');
});

t.test('at the bound on delayed messages reading stops, and goes on when one is due', async (t) => {
  const rig = await ConsumersRig.start();
  const { clock, logger } = rig;
  for (const seconds of [2, 1]) await rig.publish(`${seconds}`, { deliverAtTime: clock.nowMs() + seconds * 1000 });
  await rig.publish('now');
  const dispatcher = new Dispatcher({
    backlog: await rig.subscriptions.openReader(rig.topic, 0, 'earliest'),
    strategy: new Shared(),
    counts: new RedeliveryCounts(),
    start: { position: 'earliest' },
    origin: originOf(rig.topic, 0),
    honoursDelays: true,
    maxDelayed: 2,
    messageClock: clock,
    livenessClock: clock,
    logger,
  });
  const sent = [];
  const session = { hasRoom: true, send: (_, content) => sent.push(`${decodeContent(content).payload}`) };
  const consumer = new Consumer(session, { subscriptionType: SubscriptionType.shared }, new Traffic());
  consumer.grant(10);
  dispatcher.add(consumer);
  for (const expected of [[], ['1', 'now'], ['2']]) {
    await rig.settle();
    t.strictSame(sent.splice(0), expected);
    clock.advance(1000);
  }
});
