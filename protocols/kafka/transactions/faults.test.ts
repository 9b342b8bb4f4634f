import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { StorageError } from '../../../storage/errors.ts';
import { BATCH_HEADER_BYTES, BATCH_LENGTH_OVERHEAD_BYTES, BatchField, Codec } from '../../../storage/records/batch.ts';
import { failing } from '../../../storage/test-support/storage-rig.ts';
import { ErrorCode } from '../error-codes.ts';
import { batchOf } from '../test-support/kafka-fixture.ts';
import {
  EXPIRY_CHECK_INTERVAL_MS,
  MAX_RETRY_DELAY_MS,
  MAX_WAIT_FOR_TURN_MS,
  TRANSACTIONAL_ID_EXPIRY_MS,
} from './limits.ts';
import { TransactionalClient } from './test-support/transactional-client.ts';
import { TransactionsRig } from './test-support/transactions-rig.ts';

const TIMEOUT_MS = 60_000;
const ALL = { values: [['a'], ['b']], offset: 1, isOpen: false };
const NOTHING = { values: [[], []], offset: -1, isOpen: false };

async function setUp(durability = 'os') {
  const rig = await TransactionsRig.start(durability);
  const topic = await rig.topics.create({ name: 'orders' });
  return { rig, topic, client: new TransactionalClient(rig, 'payments') };
}

async function withOpenTransaction() {
  const world = await setUp();
  for (const step of stepsOf(world, true).slice(0, -1)) assert.equal(await step(), 0);
  return world;
}

const stepsOf = ({ client, topic }, committed) => [
  () => client.init(),
  () => client.add(topic, 0),
  () => client.write(topic, 'a', 0),
  () => client.add(topic, 1),
  () => client.write(topic, 'b', 1),
  () => client.addGroup('group'),
  () => client.commitOffset('group', topic, 1),
  () => client.end(committed),
];

async function outcomeOf({ rig, topic }) {
  const partitions = [await rig.read(topic, 0), await rig.read(topic, 1)];
  const [values, isOpen] = [partitions.map((it) => it.values), partitions.some((it) => it.isOpen)];
  return { values, offset: await rig.offset('group', topic), isOpen };
}

/** Runs the steps until the store's operation number `fatal`, which never happens. Returns those not acknowledged. */
async function runUntil(world, steps, fatal) {
  let operations = 0;
  const death = new Promise((resolve) => {
    world.rig.store.before = () => (operations++ < fatal ? undefined : new Promise(() => resolve('dead')));
  });
  const left = [...steps];
  while (left.length > 0 && (await Promise.race([left[0](), death])) === 0) left.shift();
  await world.rig.store.settle();
  return left;
}

/** Holds up every append from now on, until the returned function is called. */
function stall(rig) {
  let release = () => {};
  const stalled = new Promise((resolve) => {
    release = resolve;
  });
  rig.store.before = (operation) => (operation === 'append' ? stalled : undefined);
  return release;
}

for (const [durability, cutPower] of [
  ['fsync', true],
  ['os', true],
  ['os', false],
]) {
  const fault = `${cutPower ? 'a power cut' : 'a kill'} at every step, with ${durability}`;

  t.test(`${fault}: a producer that goes on gets the outcome that it asks for`, async (t) => {
    for (const committed of [true, false]) {
      for (let fatal = 0, left = [null]; left.length > 0; fatal++) {
        const world = await setUp(durability);
        left = await runUntil(world, stepsOf(world, committed), fatal);
        await world.rig.crash({ cutPower });
        const errors = [];
        for (const step of left) errors.push(await step());
        const found = { ...(await outcomeOf(world)), errors: errors.filter(Boolean) };
        t.strictSame(found, { ...(committed ? ALL : NOTHING), errors: [] }, `operation ${fatal}`);
      }
    }
  });

  t.test(`${fault}: with no producer left, all or nothing shows and nothing stays open`, async (t) => {
    let finishedByRecovery = 0;
    for (let fatal = 0, left = [null]; left.length > 0; fatal++) {
      const world = await setUp(durability);
      left = await runUntil(world, stepsOf(world, true), fatal);
      await world.rig.crash({ cutPower });
      await world.rig.pass(TIMEOUT_MS);
      const found = await outcomeOf(world);
      const isCommitted = left.length === 0 || (left.length === 1 && found.offset === 1);
      if (isCommitted && left.length > 0) finishedByRecovery++;
      t.strictSame(found, isCommitted ? ALL : NOTHING, `operation ${fatal}`);
    }
    t.ok(finishedByRecovery > 0, 'some came between the decision and its answer');
  });
}

t.test('the markers are on disk before their completion can be', async (t) => {
  const world = await withOpenTransaction();
  await world.client.end(true);
  await world.client.addGroup('another');
  await world.rig.crash({ cutPower: true });
  t.strictSame(await outcomeOf(world), ALL);
});

t.test('a failure of any one write is overcome by the retries of the producer and the coordinator', async (t) => {
  for (let fatal = 0, operations = 1; fatal < operations; fatal++) {
    const world = await setUp();
    operations = 0;
    world.rig.store.before = () => {
      if (operations++ === fatal) throw new StorageError('WRITE_FAILED', 'made to fail');
    };
    const errors = [];
    for (const step of stepsOf(world, true)) {
      const errorCode = await step();
      await world.rig.pass(1000);
      errors.push(errorCode && (await step()));
    }
    const found = { ...(await outcomeOf(world)), errors: errors.filter(Boolean) };
    t.strictSame(found, { ...ALL, errors: [] }, `operation ${fatal}`);
  }
});

t.test('a decision that could not be stored is neither withdrawn nor overtaken', async (t) => {
  const world = await withOpenTransaction();
  const { rig, client, topic } = world;
  rig.store.before = failing('append');
  t.equal(await client.end(true), ErrorCode.CoordinatorNotAvailable);
  t.equal(await client.end(false), ErrorCode.ConcurrentTransactions);
  t.equal(await client.write(topic, 'late'), ErrorCode.InvalidTxnState);
  await rig.pass(TIMEOUT_MS);
  rig.store.before = () => undefined;
  await rig.pass(MAX_RETRY_DELAY_MS);
  t.strictSame(await outcomeOf(world), ALL);
});

t.test('the decision waits for a write under way, and later requests wait for the decision', async (t) => {
  const { rig, client, topic } = await withOpenTransaction();
  const release = stall(rig);
  const writing = client.write(topic, 'slow');
  await rig.store.settle();
  rig.store.before = () => undefined;
  const [ending, impatient] = [client.end(true), client.add(topic, 1)];
  await rig.store.settle();
  await rig.pass(MAX_WAIT_FOR_TURN_MS);
  t.equal(await impatient, ErrorCode.ConcurrentTransactions);
  t.has(await client.describe(), { transactionState: 'Ongoing' });
  const patient = client.add(topic, 1);
  release();
  t.strictSame(await Promise.all([writing, ending, patient]), [0, 0, 0]);
  t.strictSame(await rig.read(topic), { values: ['a', 'slow'], isOpen: false });
});

t.test('a batch that is still being decompressed when its transaction ends is refused', async (t) => {
  const { rig, client, topic } = await withOpenTransaction();
  const plain = batchOf('x'.repeat(4 * 1024 * 1024));
  const batch = Buffer.concat([plain.subarray(0, BATCH_HEADER_BYTES), gzipSync(plain.subarray(BATCH_HEADER_BYTES))]);
  batch.writeInt32BE(batch.length - BATCH_LENGTH_OVERHEAD_BYTES, BatchField.length);
  batch.writeUInt16BE(Codec.gzip, BatchField.attributes);
  const writing = client.write(topic, batch);
  await client.describe();
  t.strictSame(await Promise.all([writing, client.end(true)]), [ErrorCode.InvalidTxnState, 0]);
  t.strictSame(await rig.read(topic), { values: ['a'], isOpen: false });
});

t.test('a deleted topic gets no marker, nor does its namesake join the transaction', async (t) => {
  const { rig, client, topic } = await withOpenTransaction();
  await rig.topics.delete(topic);
  const namesake = await rig.topics.create({ name: topic.name });
  t.equal(await client.write(namesake, 'x'), ErrorCode.InvalidTxnState);
  t.equal(await client.end(true), 0);
  t.has(await client.describe(), { transactionState: 'CompleteCommit' });
  t.equal((await rig.topics.log(namesake, 0)).endOffset, 0);
});

t.test('a timeout counts from the start of its transaction, through a restart', async (t) => {
  const world = await withOpenTransaction();
  await world.rig.pass(TIMEOUT_MS / 2);
  await world.rig.crash({ downMs: TIMEOUT_MS / 4 });
  await world.rig.pass(TIMEOUT_MS / 4 - 1);
  t.has(await outcomeOf(world), { isOpen: true, offset: { errorCode: ErrorCode.UnstableOffsetCommit } });
  await world.rig.pass(1);
  t.strictSame(await outcomeOf(world), NOTHING);
  t.equal(await world.client.end(true), ErrorCode.ProducerFenced);
});

t.test("a finished transaction's timeout does not touch the next", async (t) => {
  const { rig, client, topic } = await withOpenTransaction();
  await rig.pass(TIMEOUT_MS - 1);
  await client.end(true);
  await client.add(topic);
  await rig.pass(TIMEOUT_MS - 1);
  t.equal(await client.end(true), 0);
});

t.test('a transaction has a second, however short its timeout', async (t) => {
  const { rig, client, topic } = await setUp();
  await client.init({ transactionTimeoutMs: 100 });
  await client.add(topic);
  await rig.pass(999);
  t.equal(await client.end(true), 0);
  await client.add(topic);
  await rig.pass(1000);
  t.equal(await client.end(true), ErrorCode.ProducerFenced);
});

t.test('an idle transactional id expires for good', async (t) => {
  const { rig, client, topic } = await setUp();
  await client.init();
  const { producerId } = client;
  await rig.pass(TRANSACTIONAL_ID_EXPIRY_MS - 1);
  t.has(await client.describe(), { errorCode: 0 });
  await rig.pass(EXPIRY_CHECK_INTERVAL_MS);
  t.equal(await client.add(topic), ErrorCode.InvalidProducerIdMapping);
  await rig.crash({ cutPower: true });
  t.has(await client.describe(), { errorCode: ErrorCode.TransactionalIdNotFound });
  t.equal(await client.init(), 0);
  t.not(client.producerId, producerId);
});

t.test('a stop finishes the commit under way, and sends later requests elsewhere', async (t) => {
  const world = await withOpenTransaction();
  const { rig, client, topic } = world;
  const release = stall(rig);
  const ending = client.end(true);
  await rig.store.settle();
  const stopping = rig.transactions.stop();
  t.equal(await client.add(topic), ErrorCode.NotCoordinator);
  t.equal(await client.write(topic, 'x'), ErrorCode.NotLeaderOrFollower);
  release();
  await stopping;
  t.strictSame(await outcomeOf(world), ALL);
  t.equal(await ending, 0);
});
