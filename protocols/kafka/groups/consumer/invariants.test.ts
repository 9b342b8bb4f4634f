import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { ErrorCode } from '../../error-codes.ts';
import { ConsumerClient } from '../test-support/consumer-client.ts';
import { CoordinatorRig } from '../test-support/coordinator-rig.ts';
import { toPartitionSet } from './partition-set.ts';

const TOPICS = ['a', 'b', 'c'];
const SLOTS = 4;
const SESSION_MS = 45_000;

/** Consumers that follow the protocol, over a network that loses answers and a broker that fails and restarts. */
class World {
  readonly rig = new CoordinatorRig();
  readonly slots = Array.from({ length: SLOTS }, (_, index) => this.#newSlot(index, ['a', 'b']));
  readonly #assignor: string;

  constructor(assignor: string) {
    this.#assignor = assignor;
    for (const name of TOPICS) this.rig.addTopic(name).partitionCount = 3;
  }

  /** With `isSlow`, the consumer goes on with the partitions that it is told to give up. */
  async beat(index: number, { isLost = false, isSlow = false } = {}): Promise<void> {
    const slot = this.#slot(index);
    const { client } = slot;
    const full = { rebalanceTimeoutMs: 2 ** 30, subscribedTopicNames: slot.topics, serverAssignor: this.#assignor };
    const response = await client.send(slot.isUnsure ? full : {});
    slot.isUnsure = isLost || response.errorCode !== ErrorCode.None;
    if (isLost || response.errorCode === ErrorCode.CoordinatorNotAvailable) return;
    if (response.errorCode !== ErrorCode.None) return this.#dropPartitions(index);
    assert.ok(response.memberEpoch > 0 && response.memberEpoch >= client.epoch, 'an epoch does not fall');
    client.epoch = response.memberEpoch;
    slot.told = response.assignment?.topicPartitions ?? slot.told;
    if (!isSlow) client.owned = slot.told;
  }

  async leave(index: number): Promise<void> {
    const { client, topics } = this.#slot(index);
    this.slots[index] = this.#newSlot(index, topics);
    await client.send({ memberEpoch: index % 2 === 0 ? -2 : -1 });
  }

  subscribe(index: number, topics: string[]): void {
    Object.assign(this.#slot(index), { topics, isUnsure: true });
  }

  /** A consumer that has not been heard for a session has stopped consuming. */
  endSessions(): void {
    for (let index = 0; index < SLOTS; index++) this.#dropPartitions(index);
    this.rig.livenessClock.advance(SESSION_MS);
  }

  changeTopic(name: string, isDeleted: boolean): void {
    const topic = [...this.rig.topics].find((each) => each.name === name) ?? this.rig.addTopic(name);
    if (isDeleted) this.rig.deleteTopic(topic);
    else topic.partitionCount++;
  }

  /** Fails if a partition has two consumers. */
  consumed(): string[] {
    const all = this.slots.flatMap(({ client }) => [...toPartitionSet(client.owned)]);
    assert.equal(new Set(all).size, all.length, 'no partition has two consumers');
    return all;
  }

  #slot(index: number) {
    return this.slots[index] ?? assert.fail('no such slot');
  }

  #dropPartitions(index: number): void {
    Object.assign(this.#slot(index), { told: [], isUnsure: true });
    Object.assign(this.#slot(index).client, { epoch: 0, owned: [] });
  }

  #newSlot(index: number, topics: string[]) {
    const client = new ConsumerClient(this.rig, 'g', { instanceId: index % 2 === 0 ? `static-${index}` : null });
    client.memberId = `member-${index}-${membersMade++}`;
    return { client, topics, told: client.owned, isUnsure: true };
  }
}

let membersMade = 0;

const slot = fc.nat(SLOTS - 1);
const step = fc.oneof(
  { weight: 12, arbitrary: slot.map((index) => (world) => world.beat(index)) },
  { weight: 3, arbitrary: slot.map((index) => (world) => world.beat(index, { isLost: true })) },
  { weight: 4, arbitrary: slot.map((index) => (world) => world.beat(index, { isSlow: true })) },
  slot.map((index) => (world) => world.leave(index)),
  fc.tuple(slot, fc.subarray(TOPICS)).map((args) => (world) => world.subscribe(...args)),
  fc.tuple(fc.constantFrom(...TOPICS), fc.boolean()).map((args) => (world) => world.changeTopic(...args)),
  fc.constant((world) => world.rig.restart()),
  slot.map((index) => async (world) => {
    world.rig.disk = () => Promise.reject(new Error('the disk is full'));
    await world.beat(index);
    world.rig.disk = async () => {};
  }),
);

async function converge(world: World): Promise<void> {
  // A static member that was lost without a word blocks its successor until its session ends.
  for (let round = 0; round < 14; round++) {
    world.rig.livenessClock.advance(SESSION_MS / 8);
    for (let index = 0; index < SLOTS; index++) {
      await world.beat(index);
      world.consumed();
    }
  }
}

t.test('no partition ever has two consumers, and in the end each has one', async (t) => {
  const steps = fc.array(step, { minLength: 30, maxLength: 90 });
  const property = fc.asyncProperty(fc.constantFrom('uniform', 'range'), steps, async (assignor, run) => {
    membersMade = 0;
    const world = new World(assignor);
    for (const take of run) {
      await take(world);
      world.consumed();
    }
    await converge(world);
    const subscribed = [...world.rig.topics].filter(({ name }) =>
      world.slots.some(({ topics }) => topics.includes(name)),
    );
    const expected = subscribed.flatMap(({ id, partitionCount }) =>
      Array.from({ length: partitionCount }, (_, partition) => `${id}/${partition}`),
    );
    assert.deepEqual(world.consumed().sort(), expected.sort());
    assert.equal((await world.slots[0]?.client.describe())?.groupState, 'Stable');
    world.endSessions();
    await world.rig.settle();
    assert.deepEqual([...world.rig.records.keys()], ['consumer/g']);
    await world.rig.stop();
    assert.equal(world.rig.livenessClock.pendingTimers, 0);
  });
  await t.resolves(fc.assert(property, { seed: 848, numRuns: 40, endOnFailure: true }));
});
