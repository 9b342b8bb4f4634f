import t from 'tap';
import { ErrorCode } from '../../error-codes.ts';
import { DEFAULT_GROUP_LIMITS } from '../limits.ts';
import { GroupHarness, offering, REBALANCE_MS, SESSION_MS } from '../test-support/group-harness.ts';

const { None, RebalanceInProgress, UnknownMemberId, FencedInstanceId, CoordinatorNotAvailable } = ErrorCode;

function stableGroup(...members) {
  const h = new GroupHarness();
  h.form(...members);
  return h;
}

t.test('the first rebalance waits for as long as members keep arriving', async (t) => {
  const h = new GroupHarness(3000);
  const first = h.join();
  h.clock.advance(2999);
  h.join();
  h.clock.advance(3000);
  t.equal(first.result, undefined);
  h.clock.advance(1);
  t.match(first.result, { errorCode: None, generationId: 1, leader: 'm-1', members: { length: 2 } });
});

t.test('the initial delay ends at the rebalance timeout however many arrive', async (t) => {
  const h = new GroupHarness(3000);
  const first = h.join('', { rebalanceTimeoutMs: 7000 });
  for (let second = 0; second < 7; second++) {
    t.equal(first.result, undefined);
    h.join();
    h.clock.advance(1000);
  }
  t.equal(first.result?.members.length, 8);
});

t.test('the shared protocol with the most votes wins, and a tie goes to the earliest member', async (t) => {
  const vote = (...lists) => stableGroup(...lists.map((names) => ({ protocols: offering(...names) }))).group;
  t.equal(vote(['a', 'b'], ['b', 'a'], ['c', 'b', 'a']).protocolName, 'b');
  t.equal(vote(['a', 'b'], ['b', 'a']).protocolName, 'a');
  t.equal(vote(['a', 'a', 'b'], ['b']).protocolName, 'b', 'a name that is offered twice has one supporter');
});

t.test('no member has its assignment before the generation is stored', async (t) => {
  const h = new GroupHarness();
  h.gather({}, {});
  const syncs = [h.sync('m-2'), h.sync('m-1')];
  t.equal(h.unanswered, 2);
  h.finishWrite();
  t.same(
    syncs.map(({ result }) => String(result?.assignment)),
    ['share of m-2', 'share of m-1'],
  );
});

t.test("a leader's repeated sync changes neither what is stored nor what is handed out", async (t) => {
  const h = new GroupHarness();
  h.gather();
  const [first, second] = [h.sync('m-1', 'first '), h.sync('m-1', 'second ')];
  h.finishWrite();
  t.equal(first.result?.errorCode, RebalanceInProgress);
  t.equal(String(second.result?.assignment), 'first m-1');
  t.same(h.writes, []);
});

t.test('a failed store sends the members back to join', async (t) => {
  const h = new GroupHarness();
  h.gather();
  const sync = h.sync('m-1');
  h.finishWrite(CoordinatorNotAvailable);
  t.match(sync.result, { errorCode: CoordinatorNotAvailable, assignment: { length: 0 } });
  t.equal(h.heartbeat('m-1'), RebalanceInProgress);
});

t.test('the store of an overtaken generation does not make the next one stable', async (t) => {
  const h = new GroupHarness();
  h.gather();
  const sync = h.sync('m-1');
  h.join();
  h.join('m-1');
  h.finishWrite();
  t.equal(sync.result?.errorCode, RebalanceInProgress);
  t.equal(h.group.state, 'CompletingRebalance');
});

t.test('a silent member is removed when its session ends; heartbeats and commits renew one', async (t) => {
  const h = stableGroup({}, {}, {});
  h.clock.advance(SESSION_MS - 1);
  t.same([h.heartbeat('m-1'), h.commit('m-2'), h.memberIds.length], [None, None, 3]);
  h.clock.advance(1);
  t.same(h.memberIds, ['m-1', 'm-2']);
  t.equal(h.heartbeat('m-1'), RebalanceInProgress);
});

t.test('a parked join outlasts its session, and a member that only heartbeats is dropped', async (t) => {
  const h = stableGroup({}, {});
  const join = h.join('m-2', { protocols: offering('range', 'other') });
  h.keepAlive(['m-1'], REBALANCE_MS - 1);
  t.equal(join.result, undefined);
  h.clock.advance(1);
  t.match(join.result, { errorCode: None, leader: 'm-2', members: { length: 1 } });
  h.clock.advance(SESSION_MS);
  t.equal(h.group.state, 'Empty', 'its session runs again after the answer');
});

t.test('a newcomer that waits too long is sent away', async (t) => {
  const h = stableGroup({ rebalanceTimeoutMs: 3_600_000 });
  const join = h.join();
  h.keepAlive(['m-1'], DEFAULT_GROUP_LIMITS.newMemberJoinTimeoutMs);
  t.match(join.result, { errorCode: UnknownMemberId });
  t.same(h.memberIds, ['m-1']);
});

t.test('a leader that never syncs is removed at the rebalance timeout', async (t) => {
  const h = new GroupHarness();
  h.gather({}, {});
  const sync = h.sync('m-2');
  h.keepAlive(['m-1'], REBALANCE_MS);
  t.equal(sync.result?.errorCode, RebalanceInProgress);
  t.same(h.memberIds, ['m-2']);
});

t.test('a follower that never syncs is removed although the group is stable', async (t) => {
  const h = new GroupHarness();
  h.gather({}, {});
  h.sync('m-1');
  h.finishWrite();
  h.keepAlive(['m-1', 'm-2'], REBALANCE_MS);
  t.same(h.memberIds, ['m-1']);
});

t.test('an id that was handed out holds a rebalance up until its session ends', async (t) => {
  const h = stableGroup();
  t.match(h.join('', { canRetryWithId: true }).result, { errorCode: ErrorCode.MemberIdRequired, memberId: 'm-2' });
  const join = h.join('m-1');
  h.clock.advance(SESSION_MS - 1);
  t.equal(join.result, undefined);
  h.clock.advance(1);
  t.match(join.result, { errorCode: None, members: { length: 1 } });
  t.equal(h.join('m-2').result?.errorCode, UnknownMemberId);
});

t.test('every parked request is answered: when repeated, when its member leaves, and at close', async (t) => {
  const h = stableGroup({}, {});
  const [first, second] = [h.join('m-1'), h.join('m-1')];
  h.leave('m-1');
  const third = h.join();
  h.group.close(ErrorCode.NotCoordinator);
  t.same(
    [first, second, third].map(({ result }) => result?.errorCode),
    [RebalanceInProgress, UnknownMemberId, ErrorCode.NotCoordinator],
  );
  t.equal(h.clock.pendingTimers, 0);
});

t.test('a restored group is stable, with a fresh session for each member', async (t) => {
  const h = stableGroup({}, {});
  h.clock.advance(SESSION_MS - 1);
  h.restart();
  h.clock.advance(SESSION_MS - 1);
  t.equal(String(h.sync('m-2').result?.assignment), 'share of m-2');
  h.clock.advance(1);
  t.same(h.memberIds, ['m-2']);
});

t.test("a static member's new id is stored before it is told", async (t) => {
  const h = stableGroup({ instanceId: 'a' });
  const join = h.join('', { instanceId: 'a' });
  t.equal(join.result, undefined);
  h.finishWrite();
  t.match(join.result, { errorCode: None, memberId: 'a-2', generationId: 1 });
  h.restart();
  t.same([h.heartbeat('a-2', 'a'), h.heartbeat('a-1', 'a')], [None, FencedInstanceId]);
});

t.test('a static member whose new id cannot be stored may try again, with no rebalance', async (t) => {
  const h = stableGroup({ instanceId: 'a' });
  const failed = h.join('', { instanceId: 'a' });
  h.finishWrite(CoordinatorNotAvailable);
  t.equal(failed.result?.errorCode, CoordinatorNotAvailable);
  const retried = h.join('', { instanceId: 'a' });
  h.finishWrite();
  t.match(retried.result, { errorCode: None, generationId: 1 });
});

t.test('a rebalance that starts while a static member is being stored includes it', async (t) => {
  const h = stableGroup({}, { instanceId: 'b' });
  const join = h.join('', { instanceId: 'b' });
  h.join();
  h.finishWrite();
  t.equal(join.result, undefined);
  h.join('m-1');
  t.match(join.result, { errorCode: None, generationId: 3 });
});

t.test('a static member that misses a rebalance keeps its place but not the lead', async (t) => {
  const h = stableGroup({ instanceId: 'a', sessionTimeoutMs: 3 * REBALANCE_MS });
  const join = h.join();
  h.clock.advance(REBALANCE_MS);
  t.match(join.result, { errorCode: None, leader: 'm-2', members: { length: 2 } });
});

t.test('with only absent static members a rebalance waits for their sessions, even at a timeout of 0', async (t) => {
  const h = stableGroup({ instanceId: 'a', rebalanceTimeoutMs: 0 }, { rebalanceTimeoutMs: 0 });
  h.leave('m-2');
  h.clock.advance(SESSION_MS - 1);
  t.equal(h.group.state, 'PreparingRebalance');
  h.clock.advance(1);
  t.equal(h.group.state, 'Empty');
});

t.test('a full group refuses newcomers, but lets its members rejoin and restart', async (t) => {
  const h = new GroupHarness(0, { maxMembers: 2 });
  h.form({}, { instanceId: 'b' });
  t.equal(h.join().result?.errorCode, ErrorCode.GroupMaxSizeReached);
  h.join('m-1');
  t.equal(h.join('', { instanceId: 'b' }).result?.errorCode, None);
});

t.test('the oldest unused id is forgotten at the limit', async (t) => {
  const h = new GroupHarness(0, { maxPendingMembers: 2 });
  for (let count = 0; count < 3; count++) h.join('', { canRetryWithId: true });
  t.equal(h.clock.pendingTimers, 2);
  t.same([h.join('m-1').result?.errorCode, h.join('m-2').result?.errorCode], [UnknownMemberId, None]);
});

t.test('metadata and assignments are bounded', async (t) => {
  const h = new GroupHarness(0, { maxMembershipBytes: 1000, maxAssignmentBytes: 100 });
  const large = { protocols: [{ name: 'range', metadata: Buffer.alloc(600) }] };
  h.gather(large);
  t.equal(h.join('', large).result?.errorCode, ErrorCode.GroupMaxSizeReached);
  t.equal(h.sync('m-1', 'x'.repeat(100)).result?.errorCode, ErrorCode.UnknownServerError);
  t.same(h.writes, []);
  t.equal(h.join('m-1', large).result?.errorCode, None);
});
