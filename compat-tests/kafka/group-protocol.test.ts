import t from 'tap';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { newGroup, settleAlone, settleWith } from './test-support/member.ts';
import { only } from './test-support/wire.ts';

/** The shortest session that Kafka allows by default. */
const SHORTEST_SESSION_MS = 6000;
const kafka = await useKafka(t);

const offering = (...names: string[]) => ({
  groupProtocols: names.map((name) => ({ name, metadata: Buffer.from(name) })),
});
const ids = (members: { memberId: string }[]) => members.map(({ memberId }) => memberId).sort();

t.test('the coordinator is a broker from the metadata', async (t) => {
  const wire = await kafka.wire(t);
  const { coordinator } = await wire.call('findCoordinator', {
    coordinatorKey: await kafka.groupId(),
    coordinatorType: 0,
  });
  const { brokers } = await wire.call('metadata', { topics: [] });
  t.hasStrict(only(brokers.filter(({ nodeId }) => nodeId === coordinator.nodeId)), coordinator);
});

t.test('a first member is given an id, then leads generation 1', async (t) => {
  const member = await (await newGroup(t, kafka))();
  t.match(await member.joinOnce(), { errorCode: Code.MemberIdRequired, generationId: -1, memberId: /^compat-tests-./ });
  const { memberId } = member;
  const joined = await member.joinOnce();
  t.hasStrict(joined, { errorCode: Code.None, generationId: 1, groupProtocol: 'plain', leaderId: memberId, memberId });
  t.strictSame(joined.members, [{ memberId, groupInstanceId: null, memberMetadata: Buffer.from('metadata') }]);
  t.strictSame(await member.sync([[member, 'mine']]), { errorCode: Code.None, assignment: 'mine' });
  t.equal(await member.heartbeat(), Code.None);
});

t.test('each stage of a rebalance answers heartbeats, commits and syncs in its own way', async (t) => {
  const [topic, newMember] = [await kafka.topic(t), await newGroup(t, kafka)];
  const [leader, follower] = [await settleAlone(await newMember()), await newMember()];

  const joining = follower.join();
  await leader.untilRebalancing();
  t.equal(await leader.commit(topic, 1), Code.None, 'while joins are collected, a commit succeeds');
  t.equal((await leader.sync()).errorCode, Code.RebalanceInProgress);

  const [led, followed] = await Promise.all([leader.join(), joining]);
  for (const reply of [led, followed]) t.hasStrict(reply, { generationId: 2, leaderId: leader.memberId });
  t.strictSame([ids(led.members), followed.members], [ids([leader, follower]), []], 'only the leader sees the members');
  t.equal(await leader.heartbeat(), Code.None, 'while the assignment is awaited, a heartbeat succeeds');
  t.equal(await leader.commit(topic, 2), Code.RebalanceInProgress);

  const syncing = follower.sync();
  t.equal(
    (
      await leader.sync([
        [leader, 'left'],
        [follower, 'right'],
      ])
    ).assignment,
    'left',
  );
  t.equal((await syncing).assignment, 'right');
  t.equal((await follower.sync()).assignment, 'right', 'a repeated sync gets the same');
  t.equal(await leader.commit(topic, 3), Code.None);
});

t.test('a member that the leader leaves out gets an empty assignment', async (t) => {
  const member = await (await newGroup(t, kafka))();
  await member.join();
  t.strictSame(await member.sync([]), { errorCode: Code.None, assignment: '' });
});

t.test('a stale generation or an unknown member is refused', async (t) => {
  const topic = await kafka.topic(t);
  const member = await settleAlone(await (await newGroup(t, kafka))());
  const codesWith = async (fields: object) => [
    await member.heartbeat(fields),
    (await member.sync([], fields)).errorCode,
    await member.commit(topic, 1, fields),
  ];
  t.strictSame(await codesWith({ generationId: 7, groupGenerationId: 7 }), Array(3).fill(Code.IllegalGeneration));
  t.strictSame(await codesWith({ memberId: 'stranger' }), Array(3).fill(Code.UnknownMemberId));
  t.equal(await member.leave({ memberId: 'stranger' }), Code.UnknownMemberId);
  t.equal(await member.heartbeat({ groupId: await kafka.groupId() }), Code.UnknownMemberId, 'in an unknown group');
  t.equal(await member.heartbeat(), Code.None, 'none of which disturbed the group');
});

t.test('bad joins are refused and start no rebalance', async (t) => {
  const newMember = await newGroup(t, kafka);
  const leader = await settleAlone(await newMember());
  const codeFor = async (settings: object) => (await (await newMember(settings)).join()).errorCode;
  t.equal(await codeFor({ groupId: '' }), Code.InvalidGroupId);
  t.equal(await codeFor({ sessionTimeout: 1_800_001 }), Code.InvalidSessionTimeout);
  t.equal(await codeFor({ protocolType: 'other' }), Code.InconsistentGroupProtocol);
  t.equal(await codeFor(offering('other')), Code.InconsistentGroupProtocol);
  t.equal(await codeFor(offering()), Code.InconsistentGroupProtocol);
  const stranger = Object.assign(await newMember(), { memberId: 'stranger' });
  t.equal((await stranger.join()).errorCode, Code.UnknownMemberId);
  t.equal(await leader.heartbeat(), Code.None);
});

t.test('the group uses a protocol that every member offers', async (t) => {
  const newMember = await newGroup(t, kafka);
  const leader = await settleAlone(await newMember(offering('sticky', 'range')));
  const joining = (await newMember(offering('round-robin', 'range'))).join();
  await leader.untilRebalancing();
  const [led] = await Promise.all([leader.join(), joining]);
  t.equal(led.groupProtocol, 'range');
  t.strictSame(
    led.members.map(({ memberMetadata }) => String(memberMetadata)),
    ['range', 'range'],
  );
});

t.test('an unchanged rejoin starts a rebalance only if it is the leader’s', async (t) => {
  const newMember = await newGroup(t, kafka);
  const leader = await settleAlone(await newMember());
  const follower = await settleWith(leader, await newMember());
  t.equal((await follower.join()).generationId, 2);
  t.equal(await leader.heartbeat(), Code.None);
  const rejoining = leader.join();
  await follower.untilRebalancing();
  t.hasStrict(await Promise.all([follower.join(), rejoining]), [{ generationId: 3 }, { generationId: 3 }]);
});

t.test('when the leader leaves, another member leads', async (t) => {
  const newMember = await newGroup(t, kafka);
  const leader = await settleAlone(await newMember());
  const follower = await settleWith(leader, await newMember());
  t.equal(await leader.leave(), Code.None);
  t.equal(await leader.heartbeat(), Code.UnknownMemberId);
  t.equal(await follower.heartbeat(), Code.RebalanceInProgress);
  t.hasStrict(await follower.join(), { generationId: 3, leaderId: follower.memberId });
});

t.test('a follower that awaits its assignment is told when a new rebalance starts', async (t) => {
  const newMember = await newGroup(t, kafka);
  const [leader, follower] = [await settleAlone(await newMember()), await newMember()];
  const joining = follower.join();
  await leader.untilRebalancing();
  await Promise.all([leader.join(), joining]);
  const [synced] = await Promise.all([follower.sync(), leader.leave()]);
  t.equal(synced.errorCode, Code.RebalanceInProgress);
});

t.test('a member that does not rejoin within the rebalance timeout is dropped', async (t) => {
  const newMember = await newGroup(t, kafka);
  const slow = await settleAlone(await newMember({ rebalanceTimeout: 1000 }));
  const newcomer = await newMember({ rebalanceTimeout: 1000 });
  t.strictSame(ids((await newcomer.join()).members), [newcomer.memberId]);
  t.equal(await slow.heartbeat(), Code.UnknownMemberId);
});

t.test('a silent member is dropped after its session, while heartbeats keep another in', async (t) => {
  const newMember = await newGroup(t, kafka);
  const alive = await settleAlone(await newMember({ sessionTimeout: SHORTEST_SESSION_MS }));
  const silent = await settleWith(alive, await newMember({ sessionTimeout: SHORTEST_SESSION_MS }));
  silent.wire.socket.destroy();
  t.equal(await alive.heartbeat(), Code.None, 'losing the connection is not leaving');
  await alive.untilRebalancing();
  t.strictSame(ids((await alive.join()).members), [alive.memberId]);
});

t.test('a static member restarts without a rebalance and fences its former self', async (t) => {
  const [topic, newMember] = [await kafka.topic(t), await newGroup(t, kafka)];
  const leader = await settleAlone(await newMember({ groupInstanceId: 'one' }));
  const former = await settleWith(leader, await newMember({ groupInstanceId: 'two' }));

  const restarted = await newMember({ groupInstanceId: 'two' });
  t.hasStrict(await restarted.joinOnce(), { errorCode: Code.None, generationId: 2 }, 'with no round trip for an id');
  t.not(restarted.memberId, former.memberId);
  t.equal((await restarted.sync()).assignment, 'second half');
  t.equal(await leader.heartbeat(), Code.None);

  t.equal(await former.heartbeat(), Code.FencedInstanceId);
  t.equal((await former.sync()).errorCode, Code.FencedInstanceId);
  t.equal((await former.join()).errorCode, Code.FencedInstanceId);
  t.equal(await former.commit(topic, 1), Code.UnknownMemberId, 'this version of OffsetCommit has no instance id');
});

t.test('a static member is removed by its instance id alone', async (t) => {
  const newMember = await newGroup(t, kafka);
  const leader = await settleAlone(await newMember({ groupInstanceId: 'one' }));
  await settleWith(leader, await newMember({ groupInstanceId: 'two' }));
  t.equal(await leader.leave({ memberId: '', groupInstanceId: 'nobody' }), Code.UnknownMemberId);
  t.equal(await leader.leave({ memberId: '', groupInstanceId: 'two' }), Code.None);
  t.equal(only((await leader.join()).members).groupInstanceId, 'one');
});
