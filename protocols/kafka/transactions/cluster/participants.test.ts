import assert from 'node:assert/strict';
import t from 'tap';
import { ClusterPeers } from '../../../../broker/cluster/peers/cluster-peers.ts';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { deferred } from '../../../../storage/deferred.ts';
import { baseOffsetOf } from '../../../../storage/records/batch.ts';
import { isMarker } from '../../../../storage/records/marker.ts';
import { readRecords } from '../../../../storage/records/record-reader.ts';
import { ErrorCode } from '../../error-codes.ts';
import { OffsetFetch } from '../../groups/requests/offset-fetch.ts';
import { DEPARTURES, failNextAppend, KafkaCluster, keyOf } from '../../test-support/kafka-cluster.ts';
import { batchOf } from '../../test-support/kafka-fixture.ts';
import { TransactionalClient, transactional } from '../test-support/transactional-client.ts';

const { None, InvalidTxnState } = ErrorCode;
const [VERIFY, WRITE_MARKER] = ['kafka.verify-write', 'kafka.write-marker'];
const ALL = { values: ['a'], isOpen: false, offset: 1 };
const NOTHING = { values: [], isOpen: false, offset: -1 };

/** The transaction's coordinator, its partition and its group are on three brokers. */
async function setUp(t) {
  const cluster = await KafkaCluster.start(t);
  const [coordinator, leader, groupOwner] = cluster.live;
  const topic = await cluster.topicOn(leader);
  const client = new TransactionalClient(cluster.router(), cluster.nameOn(coordinator, 'payments'));
  const world = {
    cluster,
    coordinator,
    leader,
    groupOwner,
    topic,
    client,
    groupId: cluster.nameOn(groupOwner, 'group'),
  };
  assert.equal(await client.init(), None);
  return world;
}

async function fill({ client, topic, groupId }, value = 'a', offset = 1) {
  const codes = [await client.add(topic), await client.write(topic, value)];
  codes.push(await client.addGroup(groupId), await client.commitOffset(groupId, topic, offset));
  assert.deepEqual(codes, [None, None, None, None]);
}

/** What `read_committed` gets, and the group's stable offset. */
async function outcomeOf({ cluster, topic, groupId }) {
  const { topics } = cluster.ownerOf(keyOf(topic)).view;
  const log = await topics.log(topics.get(topic.name), 0);
  const aborted = await log.abortedBetween(0, log.endOffset);
  const isVisible = (offset) =>
    offset < log.stableOffset && !aborted.some((it) => it.firstOffset <= offset && offset < it.lastOffset);
  const batches = (await log.read(0, 2 ** 20)).filter((batch) => !isMarker(batch) && isVisible(baseOffsetOf(batch)));
  const request = { groupId, topics: [{ name: topic.name, partitionIndexes: [0] }], requireStable: true };
  const [{ errorCode, committedOffset }] = (await cluster.router().send(OffsetFetch, 7, request)).topics[0].partitions;
  const values = batches.map((batch) => String(readRecords(batch)[0].value));
  return { values, isOpen: log.stableOffset < log.endOffset, offset: errorCode ? 'unstable' : committedOffset };
}

async function finalOutcomeOf(world) {
  const isOver = async () => (await world.client.describe()).transactionState.startsWith('Complete');
  await eventually(isOver, 'the transaction to complete');
  return outcomeOf(world);
}

/** Lets `intercept` stand between all brokers and the calls that they make under one name. Returns the way to stop. */
function onCalls(t, name, intercept) {
  const { prototype } = ClusterPeers;
  const { callOwner } = prototype;
  prototype.callOwner = function (bundle, method, ...rest) {
    const call = () => callOwner.call(this, bundle, method, ...rest);
    return method.name === name ? intercept(call) : call();
  };
  const stop = () => Object.assign(prototype, { callOwner });
  t.teardown(stop);
  return stop;
}

for (const [name, departure] of Object.entries(DEPARTURES)) {
  t.test(`with ${name}, an open transaction outlasts each of its brokers`, async (t) => {
    const world = await setUp(t);
    const { cluster, client, topic, groupId } = world;
    await fill(world);
    for (const key of [client.transactionalId, keyOf(topic), groupId]) {
      if (cluster.live.length === 1) await cluster.add();
      await cluster.depart(cluster.ownerOf(key), departure);
      t.equal(await client.write(topic, 'b'), None);
    }
    t.equal(await client.end(true), None);
    t.strictSame(await finalOutcomeOf(world), { ...ALL, values: ['a', 'b', 'b', 'b'] });
  });
}

t.test('the next coordinator finishes a decided transaction', async (t) => {
  const world = await setUp(t);
  await fill(world);
  const stopFailing = onCalls(t, WRITE_MARKER, () => Promise.reject(new Error('made to fail')));
  t.equal(await world.client.end(true), None);
  t.has(await outcomeOf(world), { isOpen: true, offset: 'unstable' });
  await world.cluster.depart(world.coordinator, async (member) => {
    await member.stores.expire();
    stopFailing();
  });
  await eventually(async () => (await outcomeOf(world)).offset === 1, 'the offset, with no request to the coordinator');
  t.strictSame(await finalOutcomeOf(world), ALL);
});

t.test('the next coordinator times out an abandoned transaction', async (t) => {
  const world = await setUp(t);
  await fill(world);
  const { transactionTimeoutMs } = await world.client.describe();
  t.capture(world.leader.view.messageClock, 'nowMs', () => Date.now() + transactionTimeoutMs);
  await world.cluster.depart(world.coordinator, DEPARTURES['a crash']);
  await eventually(async () => !(await outcomeOf(world)).isOpen, 'the abort, with no request to the coordinator');
  t.strictSame(await finalOutcomeOf(world), NOTHING);
  t.equal(await world.client.end(true), ErrorCode.ProducerFenced);
});

t.test('a decision whose write fails is never followed by its opposite', async (t) => {
  for (const [isStored, isMoved] of [
    [true, true],
    [false, true],
    [false, false],
  ]) {
    const world = await setUp(t);
    const { cluster, coordinator, client } = world;
    await fill(world);
    failNextAppend(coordinator, isStored);
    const { appendFault } = coordinator.stores;
    // Recovery finds the first attempt, if any, and the retries store nothing.
    coordinator.stores.appendFault = () => {
      const fault = appendFault();
      coordinator.stores.appendFault = () => ({ ...fault, isStored: false });
      return fault;
    };
    t.same(
      [await client.end(true), await client.end(false)],
      [ErrorCode.CoordinatorNotAvailable, ErrorCode.ConcurrentTransactions],
    );
    t.has(await outcomeOf(world), { isOpen: true, offset: 'unstable' }, 'no marker is sent');
    if (isMoved) await cluster.depart(coordinator, DEPARTURES['a crash']);
    else coordinator.stores.appendFault = undefined;
    const isCommitted = isStored || !isMoved;
    const abort = async () => {
      const errorCode = await client.end(false);
      return errorCode !== ErrorCode.ConcurrentTransactions && { errorCode };
    };
    t.same(await eventually(abort, 'an answer'), { errorCode: isCommitted ? InvalidTxnState : None });
    t.strictSame(await finalOutcomeOf(world), isCommitted ? ALL : NOTHING);
  }
});

t.test('a marker whose write fails is written again', async (t) => {
  const world = await setUp(t);
  const { client, topic, groupId, leader, groupOwner } = world;
  for (const [index, isStored] of [true, false].entries()) {
    await fill(world, `v${index}`, index);
    for (const member of [leader, groupOwner]) failNextAppend(member, isStored);
    t.equal(await client.end(true), None);
    t.has(await finalOutcomeOf(world), { values: { length: index + 1 }, isOpen: false, offset: index });
  }
  failNextAppend(groupOwner, false);
  t.same([await client.addGroup(groupId), await client.add(topic), await client.end(false)], [None, None, None]);
  t.has(await finalOutcomeOf(world), { isOpen: false, offset: 1 }, 'also where nothing was pending');
});

t.test('a write whose verdict is overtaken by the marker leaves nothing open', async (t) => {
  const world = await setUp(t);
  const { cluster, client, topic, groupId } = world;
  await client.add(topic);
  await client.addGroup(groupId);
  const delay = deferred();
  let verdicts = 0;
  onCalls(t, VERIFY, async (call) => {
    const verdict = await call();
    verdicts++;
    await delay.promise;
    return verdict;
  });
  const late = [client.write(topic, 'late'), client.commitOffset(groupId, topic, 1)];
  await eventually(() => verdicts === 2, 'both verdicts');
  t.equal(await client.end(false), None);
  delay.resolve();
  t.same(await Promise.all(late), [InvalidTxnState, InvalidTxnState]);
  t.strictSame(await outcomeOf({ cluster, topic, groupId }), NOTHING);
});

t.test('pipelined batches keep their order, and cost one verification in each transaction', async (t) => {
  const world = await setUp(t);
  const { cluster, client, topic, leader } = world;
  let verifications = 0;
  onCalls(t, VERIFY, (call) => {
    verifications++;
    return call();
  });
  const session = await cluster.connect(leader);
  const write = (sequence) =>
    session.produce(topic, transactional(batchOf(`${sequence}`), client, sequence), {
      transactionalId: client.transactionalId,
    });
  for (const sequences of [
    [0, 1, 2],
    [3, 4, 5],
  ]) {
    await client.add(topic);
    await Promise.all(sequences.map(write));
    await client.end(true);
  }
  t.same([(await outcomeOf(world)).values.join(''), verifications], ['012345', 2]);
  t.has(await write(6), { errorCode: InvalidTxnState });
});

t.test("a marker that comes again does not end the producer's next transaction", async (t) => {
  const world = await setUp(t);
  const { cluster, client } = world;
  const sent = [];
  onCalls(t, WRITE_MARKER, (call) => {
    sent.push(call);
    return call();
  });
  await fill(world);
  await client.end(true);
  const markers = [...sent];
  const repeat = () => Promise.all(markers.map((send) => send()));
  await fill(world, 'b', 2);
  const open = { values: ['a'], isOpen: true, offset: 'unstable' };
  await repeat();
  t.strictSame([markers.length, await outcomeOf(world)], [2, open]);
  for (const member of [world.leader, world.groupOwner]) await cluster.depart(member, DEPARTURES['a crash']);
  await repeat();
  t.strictSame(await outcomeOf(world), open, 'nor at owners that never verified it');
  await client.end(false);
  t.strictSame(await outcomeOf(world), ALL);
});

t.test('a coordinator that has been replaced without knowing it cannot end a transaction', async (t) => {
  const world = await setUp(t);
  const { cluster, client, coordinator } = world;
  await fill(world);
  const stale = Object.assign(new TransactionalClient(await cluster.connect(coordinator)), client.identity);
  await cluster.depart(coordinator, DEPARTURES['a session that ends unnoticed']);
  t.equal(await client.end(false), None);
  t.equal(await stale.end(true), ErrorCode.CoordinatorNotAvailable);
  t.strictSame(await outcomeOf(world), NOTHING);
});

t.test('a deleted topic gets no marker, and one that is only unheard of does', async (t) => {
  const world = await setUp(t);
  const { cluster, client, leader } = world;
  const doomed = await cluster.topicOn(leader);
  await fill(world);
  t.same([await client.add(doomed), await client.write(doomed, 'x')], [None, None]);
  const { topics } = leader.view;
  await topics.delete(topics.get(doomed.name));
  topics.getById = () => undefined;
  t.equal(await client.end(true), None);
  t.has(await client.describe(), { transactionState: 'PrepareCommit' });
  delete topics.getById;
  t.strictSame(await finalOutcomeOf(world), ALL);
});
