import t from 'tap';
import { range } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { newGroup } from './test-support/member.ts';
import { addressOf, encodeRequest, LATEST, only, values } from './test-support/wire.ts';

/** Key, then the lowest and highest version that Kafka 4.2 advertises. A broker may offer older ones too. */
const RANGES = {
  Produce: [0, 0, 13],
  Fetch: [1, 4, 18],
  ListOffsets: [2, 1, 11],
  Metadata: [3, 0, 13],
  OffsetCommit: [8, 2, 10],
  OffsetFetch: [9, 1, 10],
  FindCoordinator: [10, 0, 6],
  JoinGroup: [11, 0, 9],
  Heartbeat: [12, 0, 4],
  LeaveGroup: [13, 0, 5],
  SyncGroup: [14, 0, 5],
  ApiVersions: [18, 0, 4],
  CreateTopics: [19, 2, 7],
  DeleteTopics: [20, 1, 6],
  DeleteRecords: [21, 0, 2],
  InitProducerId: [22, 0, 5],
  OffsetForLeaderEpoch: [23, 2, 4],
  DescribeConfigs: [32, 1, 4],
  AlterConfigs: [33, 0, 2],
  DescribeLogDirs: [35, 1, 4],
  CreatePartitions: [37, 0, 3],
  ElectLeaders: [43, 0, 2],
  IncrementalAlterConfigs: [44, 0, 1],
  ListPartitionReassignments: [46, 0, 0],
  DescribeCluster: [60, 0, 2],
  DescribeProducers: [61, 0, 0],
  ListConfigResources: [74, 0, 1],
  DescribeTopicPartitions: [75, 0, 0],
} as const;

const kafka = await useKafka(t);
const between = (first: number, last: number) => range(last + 1).slice(first);

t.test('the advertised ranges cover those of Kafka 4.2', async (t) => {
  const wire = await kafka.wire(t);
  const { apiVersions } = await wire.call('apiVersions', {});
  for (const [name, [key, lowest, highest]] of Object.entries(RANGES)) {
    const { minVersion, maxVersion } = only(apiVersions.filter(({ apiKey }) => apiKey === key));
    t.strictSame([Math.max(minVersion, lowest), maxVersion], [lowest, highest], name);
  }
  for (const version of [0, 1]) t.strictSame((await wire.call('apiVersions', {}, version)).apiVersions, apiVersions);
});

t.test('an ApiVersions from the future is told which versions to use, on a connection that stays open', async (t) => {
  const wire = await kafka.wire(t);
  const request = await encodeRequest('apiVersions', {});
  const flexible = Buffer.concat([request, Buffer.from([0, 1, 2, 3])]);
  flexible.writeInt32BE(flexible.length - 4);
  flexible.writeInt16BE(99, 6);
  wire.socket.write(flexible);
  t.equal(
    (await wire.socket.read(20)).toString('hex'),
    ['00000010', '00000000', '0023', '00000001', '0012', '0000', '0004'].join(''),
  );
  t.equal((await wire.call('apiVersions', {})).errorCode, Code.None);
});

t.test('what any version produces, every version fetches and counts', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  for (const version of between(3, 7)) {
    t.equal((await wire.produce(topic, [`v${version}`], { version })).baseOffset, String(version - 3));
  }
  for (const version of between(4, 11)) {
    t.strictSame(values(await wire.fetch(topic, { version })), ['v3', 'v4', 'v5', 'v6', 'v7'], `Fetch ${version}`);
  }
  for (const version of between(1, 3)) t.equal((await wire.listOffset(topic, LATEST, { version })).offset, '5');
});

t.test('every version of Metadata describes one topic or all', async (t) => {
  const [topic, wire] = [await kafka.topic(t, 2), await kafka.wire(t)];
  for (const version of between(0, 6)) {
    const one = await wire.call('metadata', { topics: [topic] }, version);
    t.equal(only(one.topicMetadata).partitionMetadata.length, 2, `Metadata ${version}`);
    // kafkajs writes this as an empty list in version 0 and as null after it. Both mean all topics.
    const all = await wire.call('metadata', { topics: [] }, version);
    t.ok(all.topicMetadata.some((each) => each.topic === topic));
  }
});

t.test('from version 1, an empty list of topics means none', async (t) => {
  const [, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const request = await encodeRequest('metadata', { topics: [] }, { version: 1 });
  request.writeInt32BE(0, request.length - 4);
  wire.socket.write(request);
  t.strictSame((await wire.readReply('metadata', { version: 1 })).topicMetadata, []);
});

t.test('the oldest group requests work, and admit a member without a round trip for its id', async (t) => {
  for (const version of between(0, 2)) {
    const [groupId, newMember] = [await kafka.groupId(), await newGroup(t, kafka)];
    const member = await newMember({ groupId });
    const { wire } = member;
    const found = await wire.call('findCoordinator', { groupId, coordinatorKey: groupId, coordinatorType: 0 }, version);
    t.ok(kafka.endpoints.includes(addressOf(found.coordinator)));
    t.equal(addressOf(found.coordinator), await wire.coordinatorOf(groupId));
    t.hasStrict(await member.joinOnce(version), { errorCode: Code.None, generationId: 1 });

    const { memberId } = member;
    const groupAssignment = [{ memberId, memberAssignment: Buffer.from('mine') }];
    const fields = { groupId, memberId, generationId: 1, groupGenerationId: 1, groupAssignment };
    t.equal(String((await wire.call('syncGroup', fields, version)).memberAssignment), 'mine');
    t.equal((await wire.call('heartbeat', fields, version)).errorCode, Code.None);
    t.equal((await wire.call('leaveGroup', fields, version)).errorCode, Code.None);
    t.equal((await wire.call('leaveGroup', fields, version)).errorCode, Code.UnknownMemberId);
  }
});

t.test('what any version commits is fetched, with retention -1 meaning the default', async (t) => {
  const [topic, wire, groupId] = [await kafka.topic(t), await kafka.wire(t), await kafka.groupId()];
  for (const version of between(2, 5)) {
    const topics = [{ topic, partitions: [{ partition: 0, offset: version }] }];
    await wire.call(
      'offsetCommit',
      { groupId, groupGenerationId: -1, memberId: '', retentionTime: -1, topics },
      version,
    );
    const { responses } = await wire.call('offsetFetch', { groupId, topics }, version - 1);
    t.equal(only(only(responses).partitions).offset, String(version));
  }
});
