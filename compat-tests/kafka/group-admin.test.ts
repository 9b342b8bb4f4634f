import kafkajs from 'kafkajs';
import t from 'tap';
import { useKafka } from './test-support/fixture.ts';
import { Member, settleAlone } from './test-support/member.ts';
import { only } from './test-support/wire.ts';

const NON_EMPTY_GROUP = 68;
const GROUP_ID_NOT_FOUND = 69;

const kafka = await useKafka(t);
const admin = await kafka.admin(t);

const describe = async (groupId: string) => only((await admin.describeGroups([groupId])).groups);
const listed = async (groupId: string) => (await admin.listGroups()).groups.filter((each) => each.groupId === groupId);
const deletionError = (groupId: string) =>
  admin.deleteGroups([groupId]).then(
    (results) => only(results).errorCode,
    (error) => error.groups[0].errorCode,
  );

t.test('a group that does not exist is Dead, not listed, and cannot be deleted', async (t) => {
  const groupId = await kafka.groupId();
  t.hasStrict(await describe(groupId), { errorCode: 0, groupId, state: 'Dead', protocolType: '', protocol: '' });
  t.strictSame(await listed(groupId), []);
  t.equal(await deletionError(groupId), GROUP_ID_NOT_FOUND);
});

t.test("a consumer's group is described, and deleted with its offsets once it is empty", async (t) => {
  const [topic, groupId] = [await kafka.topic(t, 2), await kafka.groupId()];
  const { consumer } = await kafka.consume(t, [topic], { groupId });
  await consumer.commitOffsets([{ topic, partition: 0, offset: '0' }]);
  t.strictSame(await listed(groupId), [{ groupId, protocolType: 'consumer' }]);
  const group = await describe(groupId);
  t.hasStrict(group, { state: 'Stable', protocolType: 'consumer', protocol: 'RoundRobinAssigner' });
  const member = only(group.members);
  t.hasStrict(member, { clientId: 'kafkajs', clientHost: '/127.0.0.1' });
  const { MemberMetadata, MemberAssignment } = kafkajs.AssignerProtocol;
  t.strictSame(MemberMetadata.decode(member.memberMetadata)?.topics, [topic]);
  t.strictSame(MemberAssignment.decode(member.memberAssignment)?.assignment[topic]?.sort(), [0, 1]);
  t.equal(await deletionError(groupId), NON_EMPTY_GROUP);

  await consumer.disconnect();
  const emptied = await describe(groupId);
  t.strictSame([emptied.state, emptied.protocolType, emptied.protocol, emptied.members], ['Empty', 'consumer', '', []]);
  t.equal((await admin.fetchOffsets({ groupId })).length, 1);
  t.equal(await deletionError(groupId), 0);
  t.strictSame([await listed(groupId), await admin.fetchOffsets({ groupId })], [[], []]);
  t.equal((await describe(groupId)).state, 'Dead');
});

t.test('a group that only keeps offsets is Empty and has no protocol type', async (t) => {
  const [topic, groupId] = [await kafka.topic(t), await kafka.groupId()];
  await new Member(await kafka.wire(t), { groupId }).commit(topic, 0);
  t.strictSame(await listed(groupId), [{ groupId, protocolType: '' }]);
  t.hasStrict(await describe(groupId), { state: 'Empty', protocolType: '' });
  t.equal(await deletionError(groupId), 0);
});

t.test('during a rebalance members are described with their old assignments and no protocol', async (t) => {
  const groupId = await kafka.groupId();
  const leader = await settleAlone(new Member(await kafka.wire(t), { groupId }));
  const joining = new Member(await kafka.wire(t), { groupId }).join();
  await leader.untilRebalancing();
  const summary = async () => {
    const { state, protocol, members } = await describe(groupId);
    return [state, protocol, members.map((each) => `${each.memberMetadata}/${each.memberAssignment}`).sort()];
  };
  t.strictSame(await summary(), ['PreparingRebalance', '', ['/', '/all']]);
  await Promise.all([leader.join(), joining]);
  t.strictSame(await summary(), ['CompletingRebalance', '', ['/', '/all']]);
});
