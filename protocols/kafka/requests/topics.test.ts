import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../error-codes.ts';
import { batchOf, kafkaFor, newTopic, onlyOnHeadrace, uniqueName, versionsOf } from '../test-support/kafka-fixture.ts';
import { ZERO_UUID } from '../wire/schema.ts';
import { ApiVersions } from './api-versions.ts';
import { CreateTopics } from './create-topics.ts';
import { DeleteTopics } from './delete-topics.ts';
import { Metadata } from './metadata.ts';

const connect = await kafkaFor(t);
const kafka = await connect();
const [{ nodeId }] = (await kafka.send(Metadata, 1, { topics: [] })).brokers;
const software = { clientSoftwareName: 'raw', clientSoftwareVersion: '1.0' };
const create = async (topics, { version = 7, ...fields } = {}) =>
  (await kafka.send(CreateTopics, version, { topics, ...fields })).topics;
const remove = async (...topics) => (await kafka.send(DeleteTopics, 6, { topics, timeoutMs: 30_000 })).responses;
const assigned = (...lists) => ({
  numPartitions: -1,
  replicationFactor: -1,
  assignments: lists.map((brokerIds, partitionIndex) => ({ partitionIndex, brokerIds })),
});

t.test('ApiVersions keeps the versions from which librdkafka infers features', async (t) => {
  const needed = {
    0: [0, 3, 7],
    1: [4, 10],
    2: [1],
    8: [2],
    9: [1],
    10: [0],
    11: [0],
    12: [0],
    13: [0],
    14: [0],
    22: [0],
  };
  for (const version of versionsOf(ApiVersions)) {
    const { apiKeys } = await kafka.send(ApiVersions, version, software);
    const lacking = Object.entries(needed).filter(([key, versions]) => {
      const api = apiKeys.find(({ apiKey }) => apiKey === Number(key));
      return !versions.every((wanted) => wanted >= api?.minVersion && wanted <= api?.maxVersion);
    });
    t.same(lacking, []);
  }
});

t.test('an ApiVersions that is too new is told what to retry with, on the same connection', async (t) => {
  const refusal = await kafka.client.send(ApiVersions, 99, software, 0);
  t.equal(refusal.errorCode, ErrorCode.UnsupportedVersion);
  t.same(refusal.apiKeys, [{ apiKey: 18, minVersion: 0, maxVersion: 4 }]);
  t.has(await kafka.send(ApiVersions, 4, software), { errorCode: 0 });
  t.has(await kafka.send(ApiVersions, 4, { ...software, clientSoftwareName: 'a b' }), {
    errorCode: ErrorCode.InvalidRequest,
  });
});

t.test('every version of Metadata describes the broker and a topic', async (t) => {
  const { name, topicId } = await kafka.createTopic({ numPartitions: 2 });
  t.not(topicId, ZERO_UUID);
  for (const version of versionsOf(Metadata)) {
    const response = await kafka.send(Metadata, version, { topics: [{ name }, { name }] });
    t.has(response.brokers, [{ nodeId, port: kafka.client.socket.remotePort }]);
    t.equal(response.controllerId, version < 1 ? -1 : nodeId);
    t.equal(response.topics.length, 1);
    const partition = {
      errorCode: 0,
      leaderId: nodeId,
      leaderEpoch: version < 7 ? -1 : 0,
      replicaNodes: [nodeId],
      isrNodes: [nodeId],
    };
    t.has(response.topics[0], {
      errorCode: 0,
      name,
      topicId: version < 10 ? ZERO_UUID : topicId,
      partitions: [partition, partition],
    });
  }
});

t.test('an empty topic list means all topics only in v0', async (t) => {
  const { name } = await kafka.createTopic();
  const names = async (version, topics) =>
    (await kafka.send(Metadata, version, { topics })).topics.map((topic) => topic.name);
  t.ok((await names(0, [])).includes(name));
  t.ok((await names(1, null)).includes(name));
  t.ok((await names(12, null)).includes(name));
  t.same(await names(1, []), []);
});

t.test('Metadata reports authorized operations when asked', async (t) => {
  const { name } = await kafka.createTopic();
  const flags = { includeClusterAuthorizedOperations: true, includeTopicAuthorizedOperations: true };
  const response = await kafka.send(Metadata, 10, { topics: [{ name }], ...flags });
  t.has(response, { clusterAuthorizedOperations: 8096, topics: [{ topicAuthorizedOperations: 3576 }] });
  t.has(await kafka.describe(name), { topicAuthorizedOperations: -(2 ** 31) });
});

t.test('Metadata creates a topic only if the request allows it and the name is valid', async (t) => {
  const name = uniqueName();
  for (let asked = 0; asked < 2; asked++)
    t.has(await kafka.describe(name), { errorCode: ErrorCode.UnknownTopicOrPartition, name });
  const racers = await Promise.all([connect(), connect()]);
  await Promise.all(racers.map((racer) => racer.describe(name, { allowAutoTopicCreation: true })));
  await t.resolves(eventually(async () => (await kafka.describe(name)).partitions.length === 1, 'the topic'));
  for (const invalid of ['', '..', 'a b', 'a/b', 'x'.repeat(250)]) {
    for (const allowAutoTopicCreation of [true, false]) {
      t.has(await kafka.describe(invalid, { allowAutoTopicCreation }), {
        errorCode: ErrorCode.InvalidTopic,
        name: invalid,
      });
    }
  }
});

t.test('a topic that is created again has a new id, and the old one is unknown', async (t) => {
  const old = await kafka.createTopic();
  const byId = async ({ topicId }) => (await kafka.send(Metadata, 12, { topics: [{ topicId, name: null }] })).topics[0];
  await kafka.produce(old, batchOf('old'));
  t.has(await byId(old), { errorCode: 0, ...old });
  t.has(await remove({ topicId: old.topicId }), [{ errorCode: 0, ...old }]);
  const current = await kafka.createTopic({}, old.name);
  t.not(current.topicId, old.topicId);
  t.has(await byId(old), { errorCode: ErrorCode.UnknownTopicId, name: null, topicId: old.topicId });
  t.has(await kafka.produce(old, batchOf('x'), { version: 13 }), { errorCode: ErrorCode.UnknownTopicId });
  t.has(await kafka.fetch(old, {}, { version: 13 }), { errorCode: ErrorCode.UnknownTopicId });
  t.has(await kafka.produce(current, batchOf('x'), { version: 13 }), { errorCode: 0, baseOffset: 0 });
});

t.test('every version creates and deletes', async (t) => {
  for (const [index, version] of versionsOf(CreateTopics).entries()) {
    const name = uniqueName();
    t.has(await create([newTopic(name)], { version }), [{ name, errorCode: 0, errorMessage: null }]);
    t.has(await create([newTopic(name)], { version }), [{ name, errorCode: ErrorCode.TopicAlreadyExists }]);
    const request = { topicNames: [name], topics: [{ name }], timeoutMs: 30_000 };
    for (const errorCode of [0, ErrorCode.UnknownTopicOrPartition]) {
      t.has((await kafka.send(DeleteTopics, versionsOf(DeleteTopics)[index], request)).responses, [
        { name, errorCode },
      ]);
    }
  }
});

t.test('CreateTopics answers for each topic', async (t) => {
  const cases = [
    [{ numPartitions: -1, replicationFactor: -1 }, 'None'],
    [assigned([nodeId], [nodeId]), 'None'],
    [{ configs: { 'cleanup.policy': 'compact,delete', 'retention.ms': '-1', 'min.insync.replicas': '2' } }, 'None'],
    [{ name: 'not valid' }, 'InvalidTopic'],
    [{ numPartitions: 0 }, 'InvalidPartitions'],
    [{ numPartitions: -2 }, 'InvalidPartitions'],
    [{ replicationFactor: 0 }, 'InvalidReplicationFactor'],
    [{ replicationFactor: -2 }, 'InvalidReplicationFactor'],
    [{ ...assigned([nodeId]), numPartitions: 1 }, 'InvalidRequest'],
    [assigned([]), 'InvalidReplicaAssignment'],
    [assigned([nodeId, nodeId]), 'InvalidReplicaAssignment'],
    [assigned([nodeId + 1]), 'InvalidReplicaAssignment'],
    [{ ...assigned(), assignments: [{ partitionIndex: 1, brokerIds: [nodeId] }] }, 'InvalidReplicaAssignment'],
    [{ configs: { 'no.such.config': '1' } }, 'InvalidConfig'],
    [{ configs: { ['x'.repeat(32_767)]: '1' } }, 'InvalidConfig', 'Kafka cannot encode its own answer'],
    [{ configs: { 'retention.ms': 'soon' } }, 'InvalidConfig'],
    [{ configs: { 'retention.ms': null } }, 'InvalidConfig'],
    [{ configs: { 'cleanup.policy': 'shred' } }, 'InvalidConfig'],
    [{ configs: { 'compression.type': 'brotli' } }, 'InvalidConfig'],
    [{ configs: { 'min.insync.replicas': '0' } }, 'InvalidConfig'],
    [{ configs: { 'min.cleanable.dirty.ratio': '1.5' } }, 'InvalidConfig'],
    [{ configs: { 'remote.storage.enable': 'true' } }, 'InvalidConfig'],
  ].filter(([, , difference]) => !difference || !onlyOnHeadrace(difference).skip);
  const wanted = cases.map(([fields]) => newTopic(uniqueName(), fields));
  const results = await create(wanted);
  t.equal(results.length, cases.length);
  for (const [index, [fields, error]] of cases.entries()) {
    const result = results.find(({ name }) => name === wanted[index].name);
    t.equal(result.errorCode, ErrorCode[error], JSON.stringify(fields).slice(0, 100));
  }
  const twice = newTopic(uniqueName());
  t.same(
    (await create([twice, twice])).map(({ errorCode }) => errorCode),
    [ErrorCode.InvalidRequest],
  );
});

t.test('validateOnly echoes every config with its source, and creates nothing', async (t) => {
  const wanted = newTopic(uniqueName(), { numPartitions: 3, configs: { 'retention.ms': '5000', 'flush.ms': '7' } });
  const [result] = await create([wanted], { validateOnly: true });
  t.has(result, { errorCode: 0, numPartitions: 3, replicationFactor: 1 });
  const configs = Object.fromEntries(
    result.configs.map(({ name, value, configSource }) => [name, [value, configSource]]),
  );
  t.has(configs, {
    'retention.ms': ['5000', 1],
    'flush.ms': ['7', 1],
    'cleanup.policy': ['delete', 5],
    preallocate: ['false', 5],
  });
  t.equal(result.configs.length, 33);
  t.has(await kafka.describe(wanted.name), { errorCode: ErrorCode.UnknownTopicOrPartition });
});

t.test('any positive replication factor is accepted', onlyOnHeadrace('it needs that many brokers'), async (t) => {
  t.has(await create([newTopic(uniqueName(), { replicationFactor: 3 })]), [{ errorCode: 0, replicationFactor: 1 }]);
});

t.test('DeleteTopics refuses what is unclear, and deletes nothing for it', async (t) => {
  const topic = await kafka.createTopic();
  const { name, topicId } = topic;
  for (const topics of [[topic], [{}], [{ name }, { name }], [{ topicId }, { topicId }], [{ name }, { topicId }]]) {
    t.same(new Set((await remove(...topics)).map(({ errorCode }) => errorCode)), new Set([ErrorCode.InvalidRequest]));
  }
  t.has(await remove({ topicId: crypto.randomUUID() }), [{ errorCode: ErrorCode.UnknownTopicId, name: null }]);
  t.has(await kafka.describe(name), { errorCode: 0 });
});
