import t from 'tap';
import { ErrorCode } from '../../error-codes.ts';
import { DeleteGroups } from '../requests/delete-groups.ts';
import { OffsetFetch } from '../requests/offset-fetch.ts';
import { TxnOffsetCommit } from '../requests/txn-offset-commit.ts';
import { ConsumerClient, settle } from '../test-support/consumer-client.ts';
import { CoordinatorRig } from '../test-support/coordinator-rig.ts';
import { GroupClient } from '../test-support/group-client.ts';

const { None, IllegalGeneration, UnknownMemberId, UnstableOffsetCommit } = ErrorCode;

function setUp(t, limits = {}) {
  const rig = new CoordinatorRig(limits);
  t.teardown(() => rig.stop());
  const topic = rig.addTopic('orders');
  const group = new GroupClient(rig, 'g');
  const hold = async (producerId, committedOffset, claim = {}) => {
    const topics = [{ name: topic.name, partitions: [{ partitionIndex: 0, committedOffset, committedMetadata: '' }] }];
    const request = { transactionalId: 'tx', groupId: 'g', producerId, producerEpoch: 0, topics, ...claim };
    return (await rig.send(TxnOffsetCommit, 4, request)).topics[0]?.partitions[0]?.errorCode;
  };
  const end = async (producerId, isCommitted) =>
    (await rig.transactionalOffsets()).complete('g', producerId, isCommitted);
  const stable = async () => {
    const request = { groupId: 'g', topics: [{ name: topic.name, partitionIndexes: [0] }], requireStable: true };
    const answer = (await rig.send(OffsetFetch, 7, request)).topics[0]?.partitions[0];
    return [answer?.errorCode, answer?.committedOffset];
  };
  return { rig, topic, group, hold, end, stable };
}

t.test('a pending offset counts only once its transaction commits, through restarts', async (t) => {
  const { rig, topic, group, hold, end, stable } = setUp(t);
  await group.commit(topic, 1);
  t.equal(await hold(5, 2), None);
  await rig.restart();
  t.strictSame([await stable(), await group.committed(topic)], [[UnstableOffsetCommit, -1], 1]);
  await end(5, false);
  t.strictSame(await stable(), [None, 1]);
  await hold(5, 3);
  await hold(5, 4);
  await end(5, true);
  await rig.restart();
  await end(5, false);
  t.strictSame([await stable(), rig.records.size], [[None, 4], 1]);
});

t.test('the offset that was sent last wins', async (t) => {
  const { rig, topic, group, hold, end, stable } = setUp(t);
  await hold(1, 10);
  const release = rig.stallDisk();
  const committing = group.commit(topic, 11);
  await rig.settle();
  const ending = end(1, true);
  await rig.settle();
  release();
  await Promise.all([committing, ending]);
  t.strictSame(await stable(), [None, 11], 'a plain commit that is still on its way');
  for (const order of [
    [2, 1],
    [1, 2],
  ]) {
    await hold(2, 20);
    await hold(1, 21);
    await rig.restart();
    for (const producerId of order) await end(producerId, true);
    t.strictSame(await stable(), [None, 21], 'of two transactions');
  }
});

t.test('a write that fails loses no pending offset', async (t) => {
  const { rig, topic, group, hold, end, stable } = setUp(t);
  await hold(1, 10);
  rig.disk = () => Promise.reject(new Error('the disk is full'));
  t.equal(await group.commit(topic, 11), ErrorCode.CoordinatorNotAvailable);
  await t.rejects(end(1, true));
  await t.rejects((await rig.transactionalOffsets()).syncPending('g'));
  rig.disk = async () => {};
  await end(1, true);
  t.strictSame(await stable(), [None, 10]);
});

t.test('a write that is refused at once does not hide an earlier one that is under way', async (t) => {
  const { rig, topic, group, hold, end, stable } = setUp(t);
  await hold(1, 10);
  const release = rig.stallDisk();
  const stalled = rig.disk;
  const committing = group.commit(topic, 11);
  await rig.settle();
  rig.disk = () => Promise.reject(new Error('the disk is full'));
  const refused = group.commit(topic, 12);
  await rig.settle();
  rig.disk = stalled;
  const fetching = group.committed(topic);
  await rig.settle();
  const ending = end(1, true);
  await rig.settle();
  release();
  t.strictSame(await Promise.all([committing, refused, fetching]), [None, ErrorCode.CoordinatorNotAvailable, 11]);
  await ending;
  t.strictSame(await stable(), [None, 11]);
});

t.test('pending offsets keep their group, and go with their topic', async (t) => {
  const { rig, topic, group, hold, end } = setUp(t, { offsetRetentionMs: 100, retentionCheckIntervalMs: 100 });
  await group.commit(topic, 1);
  await hold(1, 2);
  await rig.pass(500, 100);
  t.equal(await group.committed(topic), 1);
  t.equal((await rig.send(DeleteGroups, 2, { groupsNames: ['g'] })).results[0]?.errorCode, ErrorCode.NonEmptyGroup);
  rig.deleteTopic(topic);
  await end(1, true);
  t.equal(rig.records.size, 0);
});

t.test('the producer and the member that it names are checked', async (t) => {
  const { rig, group, hold, stable } = setUp(t);
  t.equal(await hold(1, 1, { memberId: 'm', generationId: 1 }), IllegalGeneration, 'no such group');
  await group.join();
  const { memberId, generationId } = group;
  t.equal(await hold(1, 1, { memberId, generationId: generationId + 1 }), IllegalGeneration);
  t.equal(await hold(1, 1, { memberId: 'stranger', generationId }), UnknownMemberId);
  rig.transactionRefusal = ErrorCode.ProducerFenced;
  t.equal(await hold(1, 1), ErrorCode.InvalidProducerEpoch);
  rig.transactionRefusal = undefined;
  t.strictSame(await stable(), [None, -1]);
  t.strictSame([await hold(1, 1, { memberId, generationId }), await hold(1, 1)], [None, None]);

  const member = new ConsumerClient(rig, 'modern', { subscribedTopicNames: ['orders'] });
  await settle(member);
  const asMember = (epoch) => hold(1, 1, { groupId: 'modern', memberId: member.memberId, generationId: epoch });
  t.strictSame([await asMember(member.epoch), await asMember(member.epoch + 1)], [None, IllegalGeneration]);
});
