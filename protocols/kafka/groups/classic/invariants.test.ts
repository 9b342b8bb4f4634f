import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { ErrorCode } from '../../error-codes.ts';
import { GroupHarness, offering, REBALANCE_MS, SESSION_MS } from '../test-support/group-harness.ts';

const LIMITS = { maxMembers: 4, maxPendingMembers: 2 };

const who = fc.nat(20);
const offer = fc.record({
  instanceId: fc.constantFrom(null, null, 'a', 'b'),
  protocols: fc.constantFrom(['x'], ['x'], ['x', 'y'], ['y', 'x'], ['y']).map((names) => offering(...names)),
  canRetryWithId: fc.boolean(),
  canSkipAssignment: fc.boolean(),
});
const step = (weight, kind, fields = {}) => ({ weight, arbitrary: fc.record({ kind: fc.constant(kind), ...fields }) });
const steps = fc.array(
  fc.oneof(
    step(3, 'arrive', { offer }),
    step(2, 'rejoin', { who, offer }),
    step(3, 'allRejoin'),
    step(6, 'sync', { who }),
    step(2, 'heartbeat', { who }),
    step(1, 'leave', { who }),
    step(5, 'store', { outcome: fc.constantFrom(0, 0, 0, ErrorCode.CoordinatorNotAvailable) }),
    step(2, 'wait', { ms: fc.constantFrom(1000, 3000, SESSION_MS - 1000, REBALANCE_MS) }),
    step(1, 'restart'),
  ),
  { minLength: 20, maxLength: 80 },
);

/** Plays one step, and returns the syncs that it sent. */
function play(h, { kind, who, offer, outcome, ms }, index) {
  const ids = [...h.memberIds, ...h.group.pendingIds];
  const id = ids[who % ids.length] ?? 'stranger';
  const { generation } = h.group;
  if (kind === 'sync') return [{ id, generation, call: h.sync(id, `step ${index} for `) }];
  if (kind === 'arrive') h.join('', offer);
  if (kind === 'rejoin') h.join(id, offer);
  if (kind === 'allRejoin') for (const member of h.group.roster.all()) h.join(member.id, member.profile);
  if (kind === 'heartbeat') h.heartbeat(id);
  if (kind === 'leave') h.leave(id);
  if (kind === 'store') h.finishWrite(outcome);
  if (kind === 'wait') h.clock.advance(ms);
  if (kind === 'restart') h.restart();
  return [];
}

function checkShape({ group, unanswered, memberIds }) {
  const { roster, joins, syncs, state } = group;
  assert.equal(unanswered, joins.size + syncs.size, 'no request is forgotten');
  assert.ok(roster.size <= LIMITS.maxMembers && group.pendingIds.size <= LIMITS.maxPendingMembers);
  assert.ok(roster.size === 0 ? roster.leaderId === null : memberIds.includes(roster.leaderId), 'a member leads');
  const instanceIds = roster.all().flatMap(({ profile }) => profile.instanceId ?? []);
  assert.equal(new Set(instanceIds).size, instanceIds.length, 'an instance id has one member');
  for (const id of [...joins.memberIds(), ...syncs.memberIds()]) assert.ok(memberIds.includes(id));
  for (const id of memberIds) assert.ok(group.sessions.has(id) || joins.has(id) || syncs.has(id), 'all can time out');
  if (state !== 'CompletingRebalance') assert.equal(syncs.size, 0);
  if (state === 'Empty') assert.equal(roster.size, 0);
  if (state === 'PreparingRebalance') assert.ok(group.deadlines.has('join') || group.deadlines.has('initialDelay'));
  if (state !== 'Stable' && state !== 'CompletingRebalance') return;
  assert.ok(roster.size > 0);
  for (const { profile } of roster.all()) assert.ok(profile.protocols.some(({ name }) => name === group.protocolName));
}

function checkStored({ stored }, { generation, call }) {
  assert.equal(stored.generation, generation, 'the generation was stored before it was handed out');
  assert.ok(stored.members.some(({ assignment }) => assignment.equals(call.result.assignment)));
}

t.test('under any order of events a group keeps its invariants, and left alone it empties', async (t) => {
  const statesSeen = new Set();
  let assignmentsSeen = 0;
  const property = fc.property(fc.constantFrom(0, 3000), steps, (delayMs, scenario) => {
    const h = new GroupHarness(delayMs, LIMITS);
    let syncs = [];
    for (const [index, step] of scenario.entries()) {
      const before = h.group.generation;
      syncs.push(...play(h, step, index));
      if (step.kind !== 'restart') assert.ok(h.group.generation >= before);
      checkShape(h);
      for (const sync of syncs.filter(({ call }) => call.result?.errorCode === ErrorCode.None)) {
        checkStored(h, sync);
        assignmentsSeen++;
      }
      syncs = syncs.filter(({ call }) => !call.result);
      statesSeen.add(h.group.state);
    }
    while (h.writes.length > 0) h.finishWrite();
    h.clock.advance(10 * REBALANCE_MS);
    assert.deepEqual([h.group.isIdle, h.unanswered, h.clock.pendingTimers, h.group.roster.sizeBytes], [true, 0, 0, 0]);
  });
  fc.assert(property, { seed: 20_260_101, numRuns: 500 });
  t.equal(statesSeen.size, 4);
  t.ok(assignmentsSeen > 200, 'the scenarios reach stable generations');
});
