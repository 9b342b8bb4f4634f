import t from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../../error-codes.ts';
import { onlyOnHeadrace } from '../../test-support/kafka-fixture.ts';
import {
  brokerUnderTest,
  connect,
  createTopic,
  formPair,
  GroupClient,
  uniqueName,
} from '../test-support/group-client.ts';
import { FindCoordinator } from './find-coordinator.ts';

const { None, UnknownMemberId, IllegalGeneration, RebalanceInProgress, FencedInstanceId } = ErrorCode;
const { InconsistentGroupProtocol, InvalidGroupId, InvalidSessionTimeout, MemberIdRequired } = ErrorCode;

const endpoint = await brokerUnderTest(t);
const topic = await createTopic(await connect(t, endpoint));
const offering = (...names) => ({ protocols: names.map((name) => ({ name, metadata: Buffer.from(name) })) });

/** Clients of one fresh group, one for each instance id. */
function clients(t, ...instanceIds) {
  const groupId = uniqueName();
  return Promise.all(instanceIds.map(async (id) => new GroupClient(await connect(t, endpoint), groupId, id)));
}

t.test('FindCoordinator names the broker in every version, for each key of a batch', async (t) => {
  const client = await connect(t, endpoint);
  for (let version = 0; version <= 6; version++) {
    const response = await client.send(FindCoordinator, version, { key: 'a', coordinatorKeys: ['a', '', 'b'] });
    const found = version < 4 ? [response] : response.coordinators;
    for (const { errorCode, host, port } of found) t.same([errorCode, `${host}:${port}`], [None, endpoint]);
    if (version >= 4)
      t.same(
        response.coordinators.map(({ key }) => key),
        ['a', '', 'b'],
      );
  }
  t.match(await client.send(FindCoordinator, 3, { key: 'a', keyType: 2 }), {
    errorCode: ErrorCode.InvalidRequest,
    nodeId: -1,
  });
});

t.test('a member goes through its life in every version', async (t) => {
  for (let version = 0; version <= 9; version++) {
    const [member] = await clients(t, null);
    if (version >= 4) {
      const invitation = await member.joinOnce({}, version);
      t.hasStrict(invitation, { errorCode: MemberIdRequired, generationId: -1, leader: '', protocolType: null });
    }
    const joined = await member.joinOnce({}, version);
    const { memberId } = member;
    t.match(memberId, /^tester-[0-9a-f-]{36}$/);
    t.hasStrict(joined, { errorCode: None, generationId: 1, leader: memberId, protocolName: 'range' });
    t.equal(joined.protocolType, version >= 7 ? 'test' : null);
    t.strictSame(joined.members, [{ memberId, groupInstanceId: null, metadata: Buffer.from('wishes') }]);
    const synced = await member.sync([member], {}, Math.min(version, 5));
    t.strictSame([String(synced.assignment), synced.protocolName], [memberId, version >= 5 ? 'range' : null]);
    t.equal(await member.heartbeat({}, Math.min(version, 4)), None);
    t.equal((await member.leave({}, Math.min(version, 5))).errorCode, None);
    t.equal(await member.heartbeat(), UnknownMemberId);
    t.equal((await member.join({ memberId: '' }, 3)).generationId, 3, 'emptying took a generation');
  }
});

t.test('joins that cannot be served', async (t) => {
  const [member, stranger] = await clients(t, null, null);
  const refusal = async (fields) => (await stranger.joinOnce({ memberId: '', ...fields })).errorCode;
  t.equal(await refusal({ memberId: 'nobody' }), UnknownMemberId);
  t.equal(await refusal({ groupId: '' }), InvalidGroupId);
  t.equal(await refusal({ sessionTimeoutMs: 1 }), InvalidSessionTimeout);
  t.equal(await refusal({ sessionTimeoutMs: 1_800_001 }), InvalidSessionTimeout);
  t.equal(await refusal({ protocolType: '' }), InconsistentGroupProtocol);
  t.equal(await refusal({ protocols: [] }), InconsistentGroupProtocol);
  await member.join();
  t.equal(await refusal({ memberId: 'nobody' }), UnknownMemberId);
  t.equal(await refusal({ memberId: member.memberId, groupInstanceId: 'a' }), UnknownMemberId);
  t.equal(await refusal({ protocolType: 'connect' }), InconsistentGroupProtocol);
  t.equal(await refusal(offering('other')), InconsistentGroupProtocol);
  t.equal((await stranger.joinOnce({ groupId: '' }, 6)).protocolName, '');
  t.equal((await stranger.joinOnce({ groupId: '' }, 7)).protocolName, null);
});

t.test('requests for a group that does not exist, or has no name', async (t) => {
  const [stranger] = await clients(t, null);
  stranger.memberId = 'nobody';
  t.same([await stranger.heartbeat(), await stranger.heartbeat({ groupId: '' })], [UnknownMemberId, InvalidGroupId]);
  t.equal((await stranger.sync()).errorCode, UnknownMemberId);
  t.equal((await stranger.sync([], { groupId: '' })).errorCode, InvalidGroupId);
  t.hasStrict(await stranger.leave(), {
    errorCode: None,
    members: [{ memberId: 'nobody', errorCode: UnknownMemberId }],
  });
  t.equal((await stranger.leave({}, 2)).errorCode, UnknownMemberId);
  t.match(await stranger.leave({ groupId: '' }), { errorCode: InvalidGroupId, members: { length: 0 } });
});

t.test('what each phase of a rebalance allows', async (t) => {
  const [leader, follower, outsider] = await clients(t, null, null, null);
  await leader.join();
  await leader.sync([leader]);
  const joining = follower.join();
  await leader.awaitRebalance();
  t.equal(await leader.commit(topic, 1), None, 'commits succeed while joins are collected');
  t.equal((await leader.sync()).errorCode, RebalanceInProgress);
  t.equal((await leader.join()).members.length, 2);
  t.match(await joining, { generationId: 2, leader: leader.memberId, members: { length: 0 } });

  t.same([await follower.heartbeat(), await follower.commit(topic, 2)], [None, RebalanceInProgress]);
  t.match(await leader.join(), { generationId: 2, members: { length: 2 } }, 'a lost answer is repeated');
  t.equal((await leader.sync([], { generationId: 1 })).errorCode, IllegalGeneration);
  t.equal((await leader.sync([], { protocolName: 'other' })).errorCode, InconsistentGroupProtocol);
  t.equal((await leader.sync([], { protocolType: 'other' })).errorCode, InconsistentGroupProtocol);
  t.equal((await leader.sync([], { protocolName: null })).errorCode, InconsistentGroupProtocol);
  const [omitted] = await Promise.all([follower.sync(), leader.sync([leader])]);
  t.match(omitted, { errorCode: None, assignment: { length: 0 } });

  t.equal(await follower.heartbeat({ generationId: 1 }), IllegalGeneration);
  t.equal(await follower.commit(topic, 3, { generationIdOrMemberEpoch: 1 }), IllegalGeneration);
  t.equal(await follower.commit(topic, 3, { generationIdOrMemberEpoch: -1 }), IllegalGeneration);
  t.equal(await outsider.commit(topic, 3), UnknownMemberId);
  t.equal(await outsider.committed(topic), 1);
  t.equal((await follower.join()).generationId, 2, 'an unchanged follower starts no rebalance');
  const rejoining = leader.join();
  await follower.awaitRebalance();
  await follower.leave();
  t.match(await rejoining, { generationId: 3, members: { length: 1 } });
  await leader.leave();
  t.equal(await outsider.commit(topic, 4), None);
});

t.test('a static follower restarts with no rebalance, and its old self is fenced', async (t) => {
  const [leader, old, restarted] = await clients(t, 'a', 'b', 'b');
  await formPair(leader, old);
  const joined = await restarted.joinOnce();
  t.match(joined, {
    errorCode: None,
    generationId: 2,
    leader: leader.memberId,
    skipAssignment: false,
    memberId: /^b-/,
  });
  t.equal(String((await restarted.sync()).assignment), old.memberId);
  t.equal(await leader.heartbeat(), None);
  t.equal(await old.heartbeat(), FencedInstanceId);
  t.equal(await old.heartbeat({ groupInstanceId: null }), UnknownMemberId);
  t.equal(await old.commit(topic, 1), FencedInstanceId);
  t.equal((await old.sync()).errorCode, FencedInstanceId);
  t.equal((await old.joinOnce()).errorCode, FencedInstanceId);
  t.equal((await old.leave()).members[0].errorCode, FencedInstanceId);
});

t.test('a static leader that restarts is kept from assigning', async (t) => {
  const [first, follower, second, third] = await clients(t, 'a', null, 'a', 'a');
  await formPair(first, follower);
  const modern = await second.joinOnce();
  t.hasStrict(modern, { generationId: 2, leader: second.memberId, skipAssignment: true });
  t.strictSame(new Set(modern.members.map(({ groupInstanceId }) => groupInstanceId)), new Set(['a', null]));
  t.match(await third.joinOnce({}, 8), { generationId: 2, leader: second.memberId, members: { length: 0 } });
  t.equal(String((await third.sync()).assignment), first.memberId);
});

t.test('a static restart does rebalance before the assignment, or if it changes the protocol', async (t) => {
  const [first, second, third] = await clients(t, 'a', 'a', 'a');
  await first.join(offering('x', 'y'));
  t.hasStrict(await second.join(offering('x', 'y')), { generationId: 2, protocolName: 'x', skipAssignment: false });
  await second.sync([second]);
  t.hasStrict(await third.join(offering('y', 'x')), { generationId: 3, protocolName: 'y', skipAssignment: false });
});

t.test('a parked join is fenced by its successor', async (t) => {
  const [leader, old, successor] = await clients(t, null, 'b', 'b');
  await leader.join();
  await leader.sync([leader]);
  const parked = old.join();
  await leader.awaitRebalance();
  const joining = successor.join();
  t.equal((await parked).errorCode, FencedInstanceId);
  t.equal((await leader.join()).members.length, 2);
  t.equal((await joining).errorCode, None);
});

t.test('one LeaveGroup answers for each member, named by either id', async (t) => {
  const [leader, follower, pending] = await clients(t, 'a', 'b', null);
  await formPair(leader, follower);
  await pending.joinOnce();
  const members = [
    { memberId: '', groupInstanceId: 'b', errorCode: None },
    { memberId: '', groupInstanceId: 'c', errorCode: UnknownMemberId },
    { memberId: '', groupInstanceId: null, errorCode: UnknownMemberId },
    { memberId: 'wrong', groupInstanceId: 'a', errorCode: FencedInstanceId },
    { memberId: pending.memberId, groupInstanceId: null, errorCode: None },
  ];
  t.strictSame((await pending.leave({ members })).members, members);
  t.same([await leader.heartbeat(), await follower.heartbeat()], [RebalanceInProgress, UnknownMemberId]);
});

t.test(
  'a name that could not be sent on to the leader costs only its own connection',
  onlyOnHeadrace('it has no such check'),
  async (t) => {
    const [leader, stranger] = await clients(t, null, '?'.repeat(20_000));
    await leader.join();
    await leader.sync([leader]);
    const { socket } = stranger.transport;
    const write = socket.write.bind(socket);
    // Each byte that is not UTF-8 reads as a character of three bytes.
    socket.write = (frame) => write(frame.fill(0xff, frame.indexOf('????'), frame.lastIndexOf('????') + 4));
    const joining = stranger.join().catch(() => 'closed');
    await Promise.race([
      joining,
      eventually(async () => socket.destroyed || (await leader.heartbeat()) !== None, 'an effect'),
    ]);
    t.has(await leader.join(), { errorCode: None });
    t.equal(await joining, 'closed');
  },
);

t.test(
  'a parked join does not hold a connection that has to close',
  onlyOnHeadrace('it reads no further'),
  async (t) => {
    const [leader, follower] = await clients(t, null, null);
    await leader.join();
    await leader.sync([leader]);
    const joining = follower.join();
    await leader.awaitRebalance();
    follower.transport.socket.write(Buffer.alloc(4));
    await eventually(() => follower.transport.socket.destroyed, 'the connection to close');
    t.has(await joining, { errorCode: ErrorCode.NotCoordinator });
    t.equal((await leader.join()).members.length, 2, 'the member keeps its place, as in Kafka');
  },
);
