import t from 'tap';
import { StorageError } from '../../../storage/errors.ts';
import { ErrorCode } from '../error-codes.ts';
import { OffsetFetch } from './requests/offset-fetch.ts';
import { CoordinatorRig } from './test-support/coordinator-rig.ts';
import { GroupClient } from './test-support/group-client.ts';

const { None, NotCoordinator, CoordinatorNotAvailable } = ErrorCode;
const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;

function setUp(limits = {}) {
  const rig = new CoordinatorRig({ retentionCheckIntervalMs: HOUR_MS, ...limits });
  const pass = (ms) => rig.pass(ms, HOUR_MS);
  return { rig, pass, topic: rig.addTopic('orders'), client: new GroupClient(rig, 'g') };
}

const failingDisk = (code) => () => Promise.reject(new StorageError(code, 'a fault'));
const isSettled = (rig, promise) => Promise.race([promise.then(() => true), rig.settle().then(() => false)]);
const keyKinds = (rig) => [...rig.records.keys()].map((key) => key.split('/')[0]).sort();

async function becomeConsumer(client, metadata) {
  await client.join({ protocolType: 'consumer', protocols: [{ name: 'range', metadata }] });
  await client.sync([client], { protocolType: 'consumer' });
}

t.test('a commit is answered once it is durable, and a fetch waits for it', async (t) => {
  const { rig, topic, client } = setUp();
  await client.commit(topic, 1);
  const release = rig.stallDisk();
  const commit = client.commit(topic, 2);
  t.notOk(await isSettled(rig, commit));
  const fetch = client.committed(topic);
  t.notOk(await isSettled(rig, fetch));
  release();
  t.same([await commit, await fetch], [None, 2]);
});

t.test('a commit that cannot be stored is refused, logged and not served', async (t) => {
  const { rig, topic, client } = setUp();
  await client.commit(topic, 1);
  rig.disk = failingDisk('FULL');
  t.equal(await client.commit(topic, 2), CoordinatorNotAvailable);
  t.match(rig.logger.lines, [
    { level: 'error', fields: { groupId: 'g', err: { code: 'FULL' } } },
    { level: 'warn', fields: { clientId: 'tester', errors: ['CoordinatorNotAvailable'] } },
  ]);
  rig.disk = failingDisk('FENCED');
  t.equal(await client.commit(topic, 2), NotCoordinator);
  t.equal(await client.committed(topic), 1);
});

t.test('requests that wait for a bundle to load keep their order, and a failed load is tried again', async (t) => {
  const { rig, topic, client } = setUp();
  rig.disk = failingDisk('WRITE_FAILED');
  t.equal(await client.commit(topic, 1), CoordinatorNotAvailable);
  const release = rig.stallDisk();
  const commits = [];
  for (const offset of [9, 3, 5]) {
    commits.push(client.commit(topic, offset));
    await rig.settle();
  }
  release();
  t.same(await Promise.all(commits), [None, None, None]);
  t.equal(await client.committed(topic), 5);
});

t.test('a record that cannot be read keeps its bundle out of service', async (t) => {
  for (const [code, damage] of [
    ['NEWER_FORMAT', (value) => Buffer.concat([Buffer.of(2), value.subarray(1)])],
    ['CORRUPT', (value) => value.subarray(0, 30)],
  ]) {
    const { rig, topic, client } = setUp();
    await client.commit(topic, 1);
    await rig.restart();
    for (const [key, value] of rig.records) rig.records.set(key, damage(value));
    t.equal((await rig.send(OffsetFetch, 7, { groupId: 'g', topics: null })).errorCode, CoordinatorNotAvailable);
    t.match(rig.logger.lines[0], { level: 'error', fields: { err: { code } } });
  }
});

t.test("another broker's groups are refused", async (t) => {
  const { rig, topic, client } = setUp();
  rig.ownerId = 2;
  const answers = await Promise.all([client.join(), client.sync(), client.leave()]);
  const codes = [...answers.map(({ errorCode }) => errorCode), await client.heartbeat(), await client.commit(topic, 1)];
  t.same(codes, Array(5).fill(NotCoordinator));
  const query = { groupId: 'g', topics: [{ name: topic.name, partitionIndexes: [0] }] };
  t.match(await rig.send(OffsetFetch, 2, query), { errorCode: NotCoordinator, topics: { length: 0 } });
  t.match((await rig.send(OffsetFetch, 1, query)).topics, [{ partitions: [{ errorCode: NotCoordinator }] }]);
});

t.test('an offset does not skip the records that replace a lost tail', async (t) => {
  const { rig, topic, client } = setUp();
  const [behind, ahead] = [new GroupClient(rig, 'behind'), new GroupClient(rig, 'ahead')];
  await Promise.all([behind.commit(topic, 50), client.commit(topic, 100), ahead.commit(topic, 101)]);
  const committed = () => Promise.all([behind, client, ahead].map((each) => each.committed(topic)));
  t.same(await committed(), [50, 100, 101]);
  await rig.restart();
  topic.recover(90);
  topic.endOffset = 200;
  t.same(await committed(), [50, 90, 101], 'one that was beyond the end from the start stays as it was');
  await client.commit(topic, 150);
  t.equal(await client.committed(topic), 150);
});

t.test('a log that cannot be opened holds up its own offsets alone', async (t) => {
  const { rig, topic, client } = setUp();
  const healthy = rig.addTopic('healthy');
  await client.commit(topic, 100);
  topic.recover(90);
  topic.isBroken = true;
  t.same([await client.commit(topic, 1), await client.commit(healthy, 1)], [CoordinatorNotAvailable, None]);
  t.equal((await rig.send(OffsetFetch, 7, { groupId: 'g', topics: null })).errorCode, CoordinatorNotAvailable);
  t.equal(await client.committed(healthy), 1);
});

t.test('offsets go with their topic, also if a crash or a commit comes between', async (t) => {
  const { rig, pass, topic, client } = setUp();
  const [crashed, raced] = [rig.addTopic('crashed'), rig.addTopic('raced')];
  await Promise.all([client.commit(topic, 1), client.commit(crashed, 1)]);
  rig.deleteTopic(topic);
  await rig.settle();
  t.equal(rig.records.size, 1);

  await rig.restart();
  rig.topics.delete(crashed);
  t.equal(await client.committed(rig.addTopic('crashed')), -1);
  t.equal(rig.records.size, 0);

  const release = rig.stallDisk();
  const commit = client.commit(raced, 1);
  await rig.settle();
  rig.deleteTopic(raced);
  release();
  await commit;
  t.same((await rig.send(OffsetFetch, 7, { groupId: 'g', topics: null })).topics, []);
  await pass(HOUR_MS);
  t.equal(rig.records.size, 0);
});

t.test('offsets last for a week after the group empties, across a restart, and then the group goes', async (t) => {
  const { rig, pass, topic, client } = setUp();
  await client.join();
  await client.sync([client]);
  await client.commit(topic, 1);
  await pass(2 * WEEK_MS);
  await client.leave();
  await pass(WEEK_MS - HOUR_MS);
  t.equal(await client.committed(topic), 1);
  await rig.restart();
  await pass(HOUR_MS);
  t.same(keyKinds(rig), ['classic'], 'no request was needed to load the bundle');
  await pass(HOUR_MS);
  t.same(keyKinds(rig), []);
  t.equal((await client.join({ memberId: '' }, 3)).generationId, 1);
});

t.test('without members an offset lasts for a week from its commit, or as long as an old client asks', async (t) => {
  const { rig, pass, topic, client } = setUp();
  const [brief, lasting] = [rig.addTopic('brief'), rig.addTopic('lasting')];
  await client.commit(topic, 1, { retentionTimeMs: -1 }, 4);
  await client.commit(brief, 1, { retentionTimeMs: HOUR_MS }, 4);
  await client.commit(lasting, 1, { retentionTimeMs: 2 ** 63 }, 4);
  const committed = () => Promise.all([topic, brief, lasting].map((each) => client.committed(each)));
  await rig.restart();
  await pass(WEEK_MS - HOUR_MS);
  t.same(await committed(), [1, -1, 1]);
  await pass(HOUR_MS);
  t.same(await committed(), [-1, -1, 1]);
});

t.test('a live consumer group loses only the offsets of topics that it is known to have dropped', async (t) => {
  const subscription = Buffer.concat([Buffer.from('0003000000010006', 'hex'), Buffer.from('orders and more fields')]);
  for (const [metadata, expected] of [
    [subscription, [1, -1]],
    [subscription.subarray(0, 10), [1, 1]],
  ]) {
    const { rig, pass, topic, client } = setUp();
    const dropped = rig.addTopic('dropped');
    await becomeConsumer(client, metadata);
    await Promise.all([client.commit(topic, 1), client.commit(dropped, 1)]);
    await pass(WEEK_MS);
    t.same([await client.committed(topic), await client.committed(dropped)], expected);
  }
});

t.test('expiry does not undo a commit that is under way', async (t) => {
  const { rig, pass, topic, client } = setUp();
  await client.commit(topic, 1);
  await pass(WEEK_MS - HOUR_MS);
  const release = rig.stallDisk();
  const commit = client.commit(topic, 2);
  await rig.settle();
  await pass(HOUR_MS);
  release();
  t.equal(await commit, None);
  await rig.restart();
  t.equal(await client.committed(topic), 2);
});

t.test('groups, commits and fetches are bounded', async (t) => {
  const { rig, topic, client } = setUp({ maxGroupsPerBundle: 1, maxCommitBytes: 1000, maxOffsetFetchBytes: 1000 });
  const partition = { partitionIndex: 0, committedOffset: 1, committedMetadata: 'x'.repeat(600) };
  const commit = async (...partitions) => (await client.commitAll([{ ...topic, partitions }])).topics[0].partitions[0];
  t.equal((await commit(partition, partition)).errorCode, ErrorCode.InvalidCommitOffsetSize);
  t.equal((await commit(partition)).errorCode, None);
  const other = new GroupClient(rig, 'other');
  t.same([await other.commit(topic, 1), (await other.join()).errorCode], Array(2).fill(CoordinatorNotAvailable));
  const { groups } = await rig.send(OffsetFetch, 8, { groups: Array(2).fill({ groupId: 'g', topics: null }) });
  t.match(groups, [{ errorCode: None }, { errorCode: ErrorCode.InvalidRequest, topics: { length: 0 } }]);
});

t.test('stop answers parked requests, waits for writes and leaves no timer', async (t) => {
  const { rig, client } = setUp();
  const other = new GroupClient(rig, 'other');
  await Promise.all([client.join(), other.join()]);
  const release = rig.stallDisk();
  const parked = [client.sync([client]), new GroupClient(rig, 'other').join()];
  await rig.settle();
  const stopping = rig.stop();
  t.match(await Promise.all(parked), [{ errorCode: NotCoordinator }, { errorCode: NotCoordinator }]);
  t.notOk(await isSettled(rig, stopping));
  release();
  await stopping;
  t.equal((await other.join()).errorCode, NotCoordinator);
  t.same([rig.livenessClock.pendingTimers, rig.messageClock.pendingTimers], [0, 0]);
});
