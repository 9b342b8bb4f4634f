import t from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../../error-codes.ts';
import { ConsumerClient, settle } from '../test-support/consumer-client.ts';
import { brokerUnderTest, connect, createTopic, GroupClient, uniqueName } from '../test-support/group-client.ts';
import { DeleteGroups } from './delete-groups.ts';
import { DescribeGroups } from './describe-groups.ts';
import { ListGroups } from './list-groups.ts';
import { OffsetDelete } from './offset-delete.ts';

const { None, FencedMemberEpoch, GroupIdNotFound, StaleMemberEpoch, UnknownMemberId } = ErrorCode;

const client = await connect(t, await brokerUnderTest(t));
const topic = await createTopic(client);
const other = await createTopic(client);
const whole = [{ topicId: topic.topicId, partitions: [0, 1] }];

const memberOf = (groupId = uniqueName(), settings = {}) =>
  new ConsumerClient(client, groupId, { subscribedTopicNames: [topic.name], ...settings });

async function alone(settings = {}) {
  const member = memberOf(uniqueName(), settings);
  await settle(member);
  return member;
}

t.test('a partition moves only after its owner has given it up', async (t) => {
  const first = await alone();
  t.strictSame([first.epoch, first.owned], [1, whole]);
  t.hasStrict(await first.beat(), { assignment: null, heartbeatIntervalMs: 5000 }, 'nothing is repeated');
  const second = memberOf(first.groupId);
  t.hasStrict(await second.beat(), { memberEpoch: 2, assignment: { topicPartitions: [] } });
  await first.beat();
  t.strictSame([first.epoch, first.ownedCount], [1, 1], 'it gives up in its old epoch');
  t.equal(await first.commit(topic, 1), None);
  await first.send({ topicPartitions: whole });
  await first.send({ topicPartitions: null });
  t.equal((await second.beat()).assignment, null);
  t.equal((await first.describe())?.groupState, 'Reconciling');
  await first.beat();
  await second.beat();
  t.strictSame([first.epoch, first.ownedCount, second.ownedCount], [2, 1, 1]);
  t.notSame(first.owned, second.owned);
  t.hasStrict(await first.beat({ memberEpoch: -1 }), { errorCode: None, memberEpoch: -1 });
  t.equal((await second.describe())?.groupState, 'Assigning');
  await second.beat();
  t.strictSame([second.epoch, second.ownedCount], [3, 2]);
});

t.test('a lost answer is forgiven, and any other epoch is fenced', async (t) => {
  const member = await alone();
  await member.send({ subscribedTopicNames: [topic.name, other.name] });
  const errorOf = async (fields) => (await member.send(fields)).errorCode;
  t.equal(await errorOf({ topicPartitions: null }), FencedMemberEpoch);
  t.equal(await errorOf({ topicPartitions: [{ ...topic, partitions: [7] }] }), FencedMemberEpoch);
  t.equal(await errorOf({ memberEpoch: 3 }), FencedMemberEpoch);
  t.equal(await errorOf({ memberId: 'stranger' }), UnknownMemberId);
  t.equal(await errorOf({ groupId: uniqueName() }), GroupIdNotFound);
  await member.beat({ rebalanceTimeoutMs: 30_000, subscribedTopicNames: [topic.name, other.name] });
  t.strictSame([member.epoch, member.ownedCount], [2, 4]);
});

t.test('version 0 is given a member id', async (t) => {
  const member = memberOf();
  const { errorCode, memberId } = await member.beat({ memberId: '' }, 0);
  t.same([errorCode, Boolean(memberId), (await member.beat({}, 0)).errorCode], [None, true, None]);
});

t.test('a malformed heartbeat is refused', async (t) => {
  const flaws = [
    { groupId: '' },
    { memberId: '' },
    { instanceId: '' },
    { rackId: '' },
    { rebalanceTimeoutMs: -1 },
    { topicPartitions: null },
    { topicPartitions: whole },
    { subscribedTopicNames: null },
    { memberEpoch: -2 },
    { memberEpoch: -3 },
  ];
  const errorOf = async (fields) => (await memberOf().send(fields)).errorCode;
  for (const flaw of flaws) t.equal(await errorOf(flaw), ErrorCode.InvalidRequest, JSON.stringify(flaw));
  t.equal(await errorOf({ serverAssignor: 'constructor' }), ErrorCode.UnsupportedAssignor);
  t.equal(await errorOf({ subscribedTopicRegex: '(?=a)' }), ErrorCode.InvalidRegularExpression);
});

t.test('a static member keeps its partitions while it is away', async (t) => {
  const first = await alone({ instanceId: 'a' });
  const bystander = memberOf(first.groupId);
  await settle(bystander, first);
  const successor = memberOf(first.groupId, { instanceId: 'a' });
  t.equal((await successor.beat()).errorCode, ErrorCode.UnreleasedInstanceId);
  t.hasStrict(await first.send({ memberEpoch: -2 }), { errorCode: None, memberEpoch: -2 });
  await settle(bystander, successor);
  t.strictSame([successor.epoch, successor.owned, bystander.ownedCount], [first.epoch, first.owned, 1]);
  t.equal((await first.beat()).errorCode, ErrorCode.FencedInstanceId);
});

t.test('a regular expression must match the whole name', async (t) => {
  const member = memberOf(uniqueName(), {
    subscribedTopicNames: null,
    subscribedTopicRegex: `${topic.name.slice(0, -1)}.|${other.name.slice(0, -1)}`,
  });
  await eventually(async () => (await member.beat()).errorCode === None && member.ownedCount > 0, 'an assignment');
  t.strictSame(member.owned, whole);
  await member.beat({ subscribedTopicRegex: '' });
  t.strictSame(member.owned, []);
});

t.test('offsets are fenced by the member epoch', async (t) => {
  const member = await alone();
  const outsider = new GroupClient(client, member.groupId);
  t.equal(await member.commit(topic, 1), None);
  t.equal(await member.commit(topic, 2, 2), StaleMemberEpoch);
  t.equal(await member.commit(topic, 3, 1, 8), ErrorCode.UnsupportedVersion);
  t.equal(await outsider.commit(topic, 4), UnknownMemberId);
  t.equal(await outsider.committed(topic), 1);
  const fetched = [await member.fetchError(1), await member.fetchError(2), await member.fetchError(1, 'stranger')];
  t.strictSame(fetched, [None, StaleMemberEpoch, UnknownMemberId]);
  await member.beat({ memberEpoch: -1 });
  t.equal(await outsider.commit(topic, 5), None);
});

t.test('a group is described and listed', async (t) => {
  const member = await alone({ serverAssignor: 'range', rackId: 'r', instanceId: 'i' });
  const { groupId, memberId } = member;
  const assignment = { topicPartitions: [{ topicId: topic.topicId, topicName: topic.name, partitions: [0, 1] }] };
  const identity = { memberId, instanceId: 'i', rackId: 'r', clientId: 'tester', clientHost: '/127.0.0.1' };
  const subscription = { subscribedTopicNames: [topic.name], subscribedTopicRegex: '' };
  t.strictSame(await member.describe(), {
    ...{ errorCode: None, errorMessage: null, groupId, groupState: 'Stable', groupEpoch: 1, assignmentEpoch: 1 },
    assignorName: 'range',
    members: [
      { ...identity, ...subscription, memberEpoch: 1, assignment, targetAssignment: assignment, memberType: 1 },
    ],
    authorizedOperations: 3400,
  });
  t.equal((await memberOf().describe())?.errorCode, GroupIdNotFound);
  t.equal((await memberOf('').describe())?.errorCode, ErrorCode.InvalidGroupId);

  const asClassic = async (version) => (await client.send(DescribeGroups, version, { groups: [groupId] })).groups;
  t.hasStrict(await asClassic(5), [{ errorCode: None, groupState: 'Dead' }]);
  t.hasStrict(await asClassic(6), [{ errorCode: GroupIdNotFound, groupState: 'Dead' }]);

  const listed = async (filters) =>
    (await client.send(ListGroups, 5, filters)).groups.filter((group) => group.groupId === groupId);
  const listing = { groupId, protocolType: 'consumer', groupState: 'Stable', groupType: 'consumer' };
  t.strictSame(await listed({ statesFilter: ['EMPTY', 'stable'], typesFilter: ['Consumer'] }), [listing]);
  t.strictSame(await listed({ statesFilter: ['Empty'] }), []);
  t.strictSame(await listed({ typesFilter: ['classic'] }), []);
});

t.test('offsets and groups are deleted only when not in use', async (t) => {
  const member = await alone();
  const { groupId } = member;
  const outsider = new GroupClient(client, groupId);
  await member.commit(topic, 1);
  await member.commit(other, 2);
  const partitions = [{ partitionIndex: 0 }, { partitionIndex: 2 }];
  const topics = [topic, other, { name: uniqueName() }].map(({ name }) => ({ name, partitions }));
  const response = await client.send(OffsetDelete, 0, { groupId, topics });
  const errorsOf = ({ name }) =>
    response.topics
      .find((each) => each.name === name)
      ?.partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex)
      .map(({ errorCode }) => errorCode);
  const unknown = ErrorCode.UnknownTopicOrPartition;
  t.strictSame(topics.map(errorsOf), [
    [ErrorCode.GroupSubscribedToTopic, unknown],
    [None, unknown],
    [unknown, unknown],
  ]);
  t.strictSame([await outsider.committed(topic), await outsider.committed(other)], [1, -1]);
  t.equal((await client.send(OffsetDelete, 0, { groupId: uniqueName(), topics })).errorCode, GroupIdNotFound);

  const remove = async () => (await client.send(DeleteGroups, 2, { groupsNames: [groupId] })).results[0]?.errorCode;
  t.equal(await remove(), ErrorCode.NonEmptyGroup);
  await member.beat({ memberEpoch: -1 });
  t.strictSame([await remove(), await remove(), await outsider.committed(topic)], [None, GroupIdNotFound, -1]);
});
