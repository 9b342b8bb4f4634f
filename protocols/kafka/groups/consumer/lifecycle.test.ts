import t from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../../error-codes.ts';
import { DeleteGroups } from '../requests/delete-groups.ts';
import { ConsumerClient, settle } from '../test-support/consumer-client.ts';
import { CoordinatorRig } from '../test-support/coordinator-rig.ts';
import { GroupClient } from '../test-support/group-client.ts';
import { TOPIC_CHECK_INTERVAL_MS } from './targets.ts';

const { None, UnknownMemberId, GroupMaxSizeReached } = ErrorCode;

function setUp(t, limits = {}) {
  const rig = new CoordinatorRig(limits);
  t.teardown(() => rig.stop());
  const topic = rig.addTopic('orders');
  topic.partitionCount = 4;
  const newMember = (settings = {}) => new ConsumerClient(rig, 'g', { subscribedTopicNames: ['orders'], ...settings });
  const storedKinds = () => [...rig.records.keys()].map((key) => key.split('/')[0]).sort();
  return { rig, topic, newMember, storedKinds };
}

t.test('a silent member, and one that stays away, lose their partitions with their sessions', async (t) => {
  const { rig, newMember } = setUp(t);
  const [live, silent, away] = [newMember(), newMember(), newMember({ instanceId: 'i' })];
  await settle(live, silent, away);
  await away.send({ memberEpoch: -2 });
  rig.livenessClock.advance(44_999);
  await settle(live);
  t.ok(live.ownedCount <= 2);
  rig.livenessClock.advance(1);
  await settle(live);
  t.equal(live.ownedCount, 4);
  t.equal((await silent.beat()).errorCode, UnknownMemberId);
});

t.test('a member that does not give up its partitions in time is removed, across a restart too', async (t) => {
  const { rig, newMember } = setUp(t);
  const [slow, waiting] = [newMember({ rebalanceTimeoutMs: 1000 }), newMember()];
  await settle(slow);
  t.equal((await waiting.beat()).heartbeatIntervalMs, 500);
  await slow.send();
  await rig.restart();
  await settle(waiting);
  rig.livenessClock.advance(999);
  t.equal((await slow.send()).errorCode, None);
  await settle(waiting);
  t.equal(waiting.ownedCount, 0);
  rig.livenessClock.advance(1);
  await settle(waiting);
  t.same([waiting.ownedCount, (await slow.send()).errorCode], [4, UnknownMemberId]);
});

for (const [kind, settings] of Object.entries({
  names: { subscribedTopicNames: ['orders', 'orders-eu'] },
  'a pattern': { subscribedTopicNames: [], subscribedTopicRegex: 'orders.*' },
})) {
  t.test(`a subscription by ${kind} follows its topics, and a restart changes nothing`, async (t) => {
    const { rig, topic, newMember } = setUp(t);
    const members = [newMember(settings), newMember(settings)];
    const untilEachOwns = (count) =>
      eventually(async () => {
        rig.livenessClock.advance(TOPIC_CHECK_INTERVAL_MS);
        await settle(...members);
        return members.every(({ ownedCount }) => ownedCount === count);
      }, `${count} partitions each`);
    await untilEachOwns(2);
    rig.addTopic('orders-eu').partitionCount = 2;
    rig.addTopic('payments');
    await untilEachOwns(3);
    topic.partitionCount = 6;
    await untilEachOwns(4);

    const before = [await members[0]?.describe(), new Map(rig.records)];
    await rig.restart();
    await settle(...members);
    await rig.settle();
    await untilEachOwns(4);
    t.strictSame([await members[0]?.describe(), rig.records], before);

    rig.deleteTopic(topic);
    await untilEachOwns(1);
  });
}

t.test('an answer waits for the disk, and a failed write is made up for', async (t) => {
  const { rig, newMember } = setUp(t);
  const [first, second] = [newMember(), newMember()];
  await settle(first);
  const release = rig.stallDisk();
  const joining = second.beat();
  t.equal(await Promise.race([joining, rig.settle()]), undefined);
  release();
  await joining;
  rig.disk = () => Promise.reject(new Error('the disk is full'));
  t.equal((await second.send({ memberEpoch: -1 })).errorCode, ErrorCode.CoordinatorNotAvailable);
  rig.disk = async () => {};
  rig.livenessClock.advance(1000);
  await rig.restart();
  t.equal((await first.describe())?.members.length, 1);
  await rig.stop();
  t.equal(rig.livenessClock.pendingTimers, 0);
});

t.test('a group changes its protocol only while it is empty, and keeps its offsets', async (t) => {
  const { rig, topic, newMember, storedKinds } = setUp(t);
  const [classic, modern] = [new GroupClient(rig, 'g'), newMember()];
  await classic.join();
  await classic.sync([classic]);
  await classic.commit(topic, 7);
  t.equal((await modern.beat()).errorCode, ErrorCode.GroupIdNotFound);
  await classic.leave();
  await settle(modern);
  t.strictSame(storedKinds(), ['consumer', 'member', 'offset']);
  const late = new GroupClient(rig, 'g');
  t.equal((await late.join()).errorCode, ErrorCode.InconsistentGroupProtocol);
  t.equal(await classic.heartbeat(), UnknownMemberId);
  await modern.beat({ memberEpoch: -1 });
  await late.join();
  await late.sync([late]);
  t.strictSame(storedKinds(), ['classic', 'offset']);
  await rig.restart();
  t.same([await late.heartbeat(), await late.committed(topic)], [None, 7]);
});

t.test('offsets expire once their topic is not subscribed, and the group after them', async (t) => {
  const { rig, topic, newMember, storedKinds } = setUp(t, { offsetRetentionMs: 1000, retentionCheckIntervalMs: 100 });
  const [member, reader, unused] = [newMember(), new GroupClient(rig, 'g'), rig.addTopic('unused')];
  await settle(member);
  await member.commit(topic, 1);
  await member.commit(unused, 2);
  await rig.pass(2000, 100);
  t.strictSame([await reader.committed(topic), await reader.committed(unused)], [1, -1]);
  await member.beat({ memberEpoch: -1 });
  await rig.restart();
  await rig.pass(900, 100);
  t.equal(await reader.committed(topic), 1);
  await rig.pass(300, 100);
  t.strictSame(storedKinds(), []);
});

t.test('a deleted group leaves no record, even if its last member has only just gone', async (t) => {
  const { rig, topic, newMember, storedKinds } = setUp(t);
  const member = newMember();
  await settle(member);
  await member.commit(topic, 1);
  rig.disk = () => Promise.reject(new Error('the disk is full'));
  await member.send({ memberEpoch: -1 });
  rig.disk = async () => {};
  t.match(await rig.send(DeleteGroups, 2, { groupsNames: ['g'] }), { results: [{ errorCode: None }] });
  t.strictSame(storedKinds(), []);
});

t.test('a group is deleted while its emptying is still being written', async (t) => {
  const { rig, newMember, storedKinds } = setUp(t);
  const member = newMember();
  await settle(member);
  const release = rig.stallDisk();
  const answers = [member.send({ memberEpoch: -1 }), rig.send(DeleteGroups, 2, { groupsNames: ['g'] })];
  await rig.settle();
  release();
  t.match(await Promise.all(answers), [{}, { results: [{ errorCode: None }] }]);
  t.strictSame(storedKinds(), []);
});

t.test('members, their bytes and their patterns are bounded', async (t) => {
  const { newMember } = setUp(t, { maxMembers: 2, maxMembershipBytes: 2000, maxPatternsPerGroup: 1 });
  const errorOf = async (settings = {}) => (await newMember(settings).beat()).errorCode;
  const first = newMember({ subscribedTopicRegex: 'a' });
  await first.beat();
  t.equal(await errorOf({ subscribedTopicNames: ['x'.repeat(2000)] }), GroupMaxSizeReached);
  t.equal(await errorOf({ subscribedTopicRegex: 'b' }), GroupMaxSizeReached);
  t.equal((await first.beat({ subscribedTopicRegex: 'b' })).errorCode, None);
  t.strictSame([await errorOf(), await errorOf()], [None, GroupMaxSizeReached]);
  t.equal((await first.beat({ memberId: 'x'.repeat(256) })).errorCode, ErrorCode.InvalidRequest);
});
