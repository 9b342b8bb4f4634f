import { randomUUID } from 'node:crypto';
import t from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../../error-codes.ts';
import { DeleteTopics } from '../../requests/delete-topics.ts';
import { ZERO_UUID } from '../../wire/schema.ts';
import { brokerUnderTest, connect, createTopic, GroupClient, uniqueName } from '../test-support/group-client.ts';
import { OffsetFetch } from './offset-fetch.ts';

const { None, UnknownTopicOrPartition, UnknownTopicId, OffsetMetadataTooLarge } = ErrorCode;

const client = await connect(t, await brokerUnderTest(t));
const topic = await createTopic(client);
const missing = { name: uniqueName(), topicId: randomUUID() };

const newGroup = (groupId = uniqueName()) => new GroupClient(client, groupId);
const at = (partitionIndex, committedMetadata = '') => ({ partitionIndex, committedOffset: 5, committedMetadata });
const nothingAt = (partitionIndex, errorCode = None) => ({
  partitionIndex,
  committedOffset: -1,
  committedLeaderEpoch: -1,
  metadata: '',
  errorCode,
});

async function fetchOffsets({ groupId }, topics, version) {
  const response = await client.send(OffsetFetch, version, { groupId, topics, groups: [{ groupId, topics }] });
  return version >= 8 ? response.groups[0] : response;
}

t.test('what any version commits, every version fetches', async (t) => {
  for (let commitVersion = 2; commitVersion <= 10; commitVersion++) {
    const group = newGroup();
    const partition = { ...at(1, 'naïve \u0000 🙂'), committedLeaderEpoch: 7 };
    const { topics } = await group.commitAll([{ ...topic, partitions: [partition] }], {}, commitVersion);
    const naming = commitVersion >= 10 ? { name: '' } : { topicId: ZERO_UUID };
    t.strictSame(topics, [{ ...topic, ...naming, partitions: [{ partitionIndex: 1, errorCode: None }] }]);
    for (let version = 1; version <= 10; version++) {
      const fetched = await fetchOffsets(group, [{ ...topic, partitionIndexes: [0, 1] }], version);
      const committedLeaderEpoch = commitVersion >= 6 && version >= 5 ? 7 : -1;
      const found = { ...nothingAt(1), committedOffset: 5, committedLeaderEpoch, metadata: 'naïve \u0000 🙂' };
      t.strictSame(fetched.topics[0].partitions, [nothingAt(0), found]);
    }
  }
});

t.test('each partition of a commit has its own outcome', async (t) => {
  for (const version of [9, 10]) {
    const group = newGroup();
    const partitions = [at(0, 'é'.repeat(4096)), at(1, 'x'.repeat(4097)), at(2), at(-1)];
    const { topics } = await group.commitAll(
      [
        { ...missing, partitions: [at(0)] },
        { ...topic, partitions },
      ],
      {},
      version,
    );
    const outcomes = topics.map((each) =>
      Object.fromEntries(each.partitions.map((p) => [p.partitionIndex, p.errorCode])),
    );
    t.strictSame(outcomes, [
      { 0: version >= 10 ? UnknownTopicId : UnknownTopicOrPartition },
      { 0: None, 1: OffsetMetadataTooLarge, 2: UnknownTopicOrPartition, '-1': UnknownTopicOrPartition },
    ]);
    const [stored] = (await fetchOffsets(group, null, version)).topics;
    t.match(stored, version >= 10 ? { topicId: topic.topicId } : { name: topic.name });
    t.match(stored.partitions, { length: 1, 0: { partitionIndex: 0, metadata: 'é'.repeat(4096) } });
  }
});

t.test('an unknown topic or partition has no offset, and only an unknown id is an error', async (t) => {
  const ask = async (asked, version) =>
    (await fetchOffsets(newGroup(), [{ ...asked, partitionIndexes: [9] }], version)).topics[0].partitions;
  t.strictSame(await ask(topic, 10), [nothingAt(9)]);
  t.strictSame(await ask(missing, 9), [nothingAt(9)]);
  t.strictSame(await ask(missing, 10), [nothingAt(9, UnknownTopicId)]);
});

t.test('a batch answers for each group; null asks for all topics and an empty list for none', async (t) => {
  const [first, second] = [newGroup(), newGroup()];
  await first.commit(topic, 1);
  await second.commit(topic, 2);
  const queries = [
    { groupId: first.groupId, topics: null, memberId: 'ignored', memberEpoch: 3 },
    { groupId: second.groupId, topics: [] },
    { groupId: uniqueName(), topics: null },
  ];
  const { groups } = await client.send(OffsetFetch, 9, { groups: queries, requireStable: true });
  t.strictSame(
    groups.map(({ groupId, errorCode, topics }) => [groupId, errorCode, topics.length]),
    queries.map(({ groupId }, index) => [groupId, None, index === 0 ? 1 : 0]),
  );
  t.strictSame(groups[0].topics[0].partitions, [{ ...nothingAt(0), committedOffset: 1 }]);
});

t.test('a member of a group that does not exist cannot commit', async (t) => {
  const claim = { memberId: 'nobody', generationIdOrMemberEpoch: 1 };
  t.equal(await newGroup().commit(topic, 1, claim, 8), ErrorCode.IllegalGeneration);
  t.equal(await newGroup().commit(topic, 1, claim, 9), ErrorCode.GroupIdNotFound);
});

t.test('any offset reads back as committed, under any group id', async (t) => {
  for (const group of [newGroup(''), newGroup(`offset/${topic.topicId}/0/\n${uniqueName()}`)]) {
    for (const offset of [Number.MAX_SAFE_INTEGER, -2, 0]) {
      t.equal(await group.commit(topic, offset), None);
      t.equal(await group.committed(topic), offset);
    }
  }
});

t.test('requests on one connection take effect in order', async (t) => {
  const group = newGroup();
  const results = await Promise.all([group.commit(topic, 9), group.commit(topic, 3), group.committed(topic)]);
  t.same(results, [None, None, 3]);
});

t.test('a topic that is created again does not inherit offsets', async (t) => {
  const [group, doomed] = [newGroup(), await createTopic(client)];
  await group.commit(doomed, 5);
  await client.send(DeleteTopics, 5, { topicNames: [doomed.name], timeoutMs: 10_000 });
  await eventually(async () => (await fetchOffsets(group, null, 9)).topics.length === 0, 'the offsets to go');
  await createTopic(client, doomed.name);
  t.equal(await group.committed(doomed), -1);
});
