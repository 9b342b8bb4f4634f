import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { startBroker } from '../../../src/index.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { ErrorCode } from '../error-codes.ts';
import { Produce } from '../requests/produce.ts';
import { FindCoordinator } from './requests/find-coordinator.ts';
import { connect, createTopic, formPair, GroupClient } from './test-support/group-client.ts';

const { None } = ErrorCode;

const dataDir = await mkdtemp(join(tmpdir(), 'headrace-groups-'));
const start = () => startBroker({ dataDir, kafkaInitialRebalanceDelay: 0, logLevel: 'silent' });
let broker = await start();
t.teardown(async () => {
  await broker.stop();
  await rm(dataDir, { recursive: true });
});

const newConnection = (t) => connect(t, broker.endpoints.kafka);

async function restart(t, ...clients) {
  await broker.stop();
  broker = await start();
  for (const client of clients) client.transport = await newConnection(t);
}

async function produce(client, { name }) {
  const records = buildBatch([{ timestampMs: Date.now(), key: null, value: Buffer.from('v'), headers: [] }]);
  const topicData = [{ name, partitionData: [{ index: 0, records }] }];
  const { responses } = await client.send(Produce, 9, { acks: -1, timeoutMs: 10_000, topicData });
  return responses[0].partitionResponses[0].baseOffset;
}

t.test('a stable group carries on after a restart, with no rebalance', async (t) => {
  const topic = await createTopic(await newConnection(t));
  const leader = new GroupClient(await newConnection(t), 'stable');
  const follower = new GroupClient(await newConnection(t), 'stable', 'b');
  const successor = new GroupClient(await newConnection(t), 'stable', 'b');
  await formPair(leader, follower);
  await restart(t, leader, follower, successor);

  t.same([await leader.heartbeat(), await follower.heartbeat(), await follower.commit(topic, 0)], [None, None, None]);
  t.equal(String((await leader.sync()).assignment), leader.memberId);
  t.hasStrict(await successor.join(), { errorCode: None, generationId: 2, leader: leader.memberId });
  await restart(t, leader, follower, successor);

  t.equal(String((await successor.sync()).assignment), follower.memberId);
  t.same([await leader.heartbeat(), await follower.heartbeat()], [None, ErrorCode.FencedInstanceId]);
});

t.test("offsets at and beyond the log's end read back as committed in later epochs", async (t) => {
  const connection = await newConnection(t);
  const topic = await createTopic(connection);
  const [atEnd, beyond] = ['at-end', 'beyond'].map((groupId) => new GroupClient(connection, groupId));
  t.equal(await produce(connection, topic), 0);
  await Promise.all([atEnd.commit(topic, 1), beyond.commit(topic, 1000)]);
  for (const nextOffset of [1, 2]) {
    await restart(t, atEnd, beyond);
    t.same([await atEnd.committed(topic), await beyond.committed(topic)], [1, 1000]);
    t.equal(await produce(atEnd.transport, topic), nextOffset);
  }
});

t.test('a parked join is answered when the broker stops', async (t) => {
  const member = new GroupClient(await newConnection(t), 'parked');
  await member.join();
  const parked = new GroupClient(await newConnection(t), 'parked').join();
  await member.awaitRebalance();
  await restart(t);
  t.equal((await parked).errorCode, ErrorCode.NotCoordinator);
});

t.test('a transactional id has a coordinator, and a share key has none', async (t) => {
  const client = await newConnection(t);
  const find = async (keyType) =>
    (await client.send(FindCoordinator, 6, { keyType, coordinatorKeys: ['key'] })).coordinators;
  t.strictSame(await find(1), await find(0));
  t.match(await find(1), [{ key: 'key', errorCode: ErrorCode.None }]);
  t.match(await find(2), [{ key: 'key', errorCode: ErrorCode.InvalidRequest, nodeId: -1 }]);
});
