import t, { type Test } from 'tap';
import { eventually } from '../support/eventually.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { Member, settleAlone } from './test-support/member.ts';
import { only } from './test-support/wire.ts';

const kafka = await useKafka(t);

/** Commits from outside the group, as tools and consumers that assign their own partitions do. */
async function setUp(t: Test) {
  const [topic, wire, groupId] = [await kafka.topic(t, 2), await kafka.wire(t), await kafka.groupId()];
  const commit = async (partitions: object[], name = topic) => {
    const fields = { groupId, groupGenerationId: -1, memberId: '', topics: [{ topic: name, partitions }] };
    const results = only((await wire.call('offsetCommit', fields)).responses).partitions;
    return results.sort((a, b) => a.partition - b.partition).map(({ errorCode }) => errorCode);
  };
  const committed = async (partition = 0, group = groupId) => {
    const reply = await wire.call('offsetFetch', { groupId: group, topics: [{ topic, partitions: [{ partition }] }] });
    return only(only(reply.responses).partitions);
  };
  return { topic, wire, groupId, commit, committed };
}

t.test('no commit reads as offset -1, not as an error', async (t) => {
  const { committed } = await setUp(t);
  t.strictSame(await committed(), { partition: 0, offset: '-1', metadata: '', errorCode: Code.None });
  t.hasStrict(await committed(9), { offset: '-1', errorCode: Code.None }, 'even for a missing partition');
});

t.test('the latest commit wins, backwards or past the end, with its metadata', async (t) => {
  const { commit, committed } = await setUp(t);
  t.strictSame(await commit([{ partition: 0, offset: 1000, metadata: 'größe "1"' }]), [Code.None]);
  t.hasStrict(await committed(), { offset: '1000', metadata: 'größe "1"' });
  await commit([{ partition: 0, offset: 3, metadata: null }]);
  t.hasStrict(await committed(), { offset: '3', metadata: '' });
  t.equal((await committed(1)).offset, '-1', 'another partition is untouched');
  t.equal((await committed(0, await kafka.groupId())).offset, '-1', 'and so is another group');
});

t.test('each partition of a commit succeeds or fails alone', async (t) => {
  const { commit, committed } = await setUp(t);
  const codes = await commit([
    { partition: 0, offset: 5, metadata: 'x'.repeat(4096) },
    { partition: 1, offset: 6, metadata: 'x'.repeat(4097) },
    { partition: 2, offset: 7 },
  ]);
  t.strictSame(codes, [Code.None, Code.OffsetMetadataTooLarge, Code.UnknownTopicOrPartition]);
  t.strictSame([(await committed(0)).offset, (await committed(1)).offset], ['5', '-1']);
  t.strictSame(await commit([{ partition: 0, offset: 1 }], kafka.topicName(t)), [Code.UnknownTopicOrPartition]);
});

t.test('naming no topics fetches all that the group committed', async (t) => {
  const { topic, wire, groupId, commit } = await setUp(t);
  const other = await kafka.topic(t);
  await commit([{ partition: 1, offset: 4 }]);
  await commit([{ partition: 0, offset: 9 }], other);
  const { responses } = await wire.call('offsetFetch', { groupId, topics: [] });
  const offsets = responses.map((each) => [
    each.topic,
    each.partitions.map(({ partition, offset }) => [partition, offset]),
  ]);
  t.strictSame(Object.fromEntries(offsets), { [topic]: [[1, '4']], [other]: [[0, '9']] });
});

t.test('an outsider may commit only while the group is empty, and offsets outlive the members', async (t) => {
  const { topic, groupId, commit, committed } = await setUp(t);
  const member = await settleAlone(new Member(await kafka.wire(t), { groupId }));
  await member.commit(topic, 1);
  t.strictSame(await commit([{ partition: 0, offset: 2 }]), [Code.UnknownMemberId]);
  await member.leave();
  t.equal((await committed()).offset, '1');
  t.strictSame(await commit([{ partition: 0, offset: 2 }]), [Code.None]);
});

t.test('a commit that claims a generation of an unknown group is refused', async (t) => {
  const { topic, wire, groupId } = await setUp(t);
  const ghost = Object.assign(new Member(wire, { groupId }), { memberId: 'ghost', generationId: 3 });
  t.equal(await ghost.commit(topic, 1), Code.IllegalGeneration);
});

t.test('a re-created topic does not inherit offsets', async (t) => {
  const { topic, wire, commit, committed } = await setUp(t);
  await commit([{ partition: 0, offset: 5 }]);
  await wire.deleteTopic(topic);
  t.equal(await wire.createTopic(topic), Code.None);
  await t.resolves(
    eventually(async () => (await committed()).offset === '-1', 'the offset to go', { timeoutMs: 10_000 }),
  );
});
