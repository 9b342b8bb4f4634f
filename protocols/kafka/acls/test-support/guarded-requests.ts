import { batchOf, fetchRequest, newTopic, produceRequest } from '../../test-support/kafka-fixture.ts';
import { transactional } from '../../transactions/test-support/transactional-client.ts';
import { ANY } from '../codes.ts';

const onTopic = (operation, { topic }) => [operation, 'topic', topic.name];
const onGroup = (operation, { groupId }) => [operation, 'group', groupId];
const onTransaction = (operation, { producer }) => [operation, 'transactional-id', producer.transactionalId];
const onCluster = (operation) => [operation, 'cluster', 'kafka-cluster'];

const withPartition = ({ topic }, fields = {}) => [
  { ...topic, topic: topic.name, partitions: [{ partition: 0, partitionIndex: 0, ...fields }] },
];
const commits = (world) => withPartition(world, { committedOffset: 0, committedMetadata: '' });
const identity = ({ groupId, memberId, generationId }) => ({ groupId, memberId, generationId });
const topicConfigs = ({ topic }) => ({
  resources: [{ resourceType: 2, resourceName: topic.name, configs: [{ name: 'retention.ms', value: '1' }] }],
});
const BROKER_CONFIGS = { resources: [{ resourceType: 4, resourceName: '0', configs: [] }] };
const anyRuleOf = ({ user }) => ({
  ...{ resourceTypeFilter: ANY, patternTypeFilter: ANY, operation: ANY, permissionType: ANY },
  ...{ resourceNameFilter: null, hostFilter: null, principalFilter: `User:${user}` },
});
const offsetsQuery = ({ idle: { groupId } }, topics) => ({ groupId, topics, groups: [{ groupId, topics }] });

/** The requests that a client may send before it has logged in. */
export const BEFORE_LOGIN = ['ApiVersions', 'SaslHandshake', 'SaslAuthenticate'];

/**
 * Every other API, with requests that would read or change a `guardedWorld`, and the rights that Kafka asks for.
 * Without a right in `needs` the request is refused, the first being checked first. Without one in `shows` it is
 * answered, with less in it. `from` and `to` narrow the versions, and `otherwise` is the error of a
 * request that is allowed but cannot succeed.
 */
export const GUARDED_REQUESTS = {
  Produce: (w) => [
    { request: produceRequest(w.topic, batchOf('x')), needs: [onTopic('write', w)] },
    {
      request: produceRequest(w.topic, transactional(batchOf('x'), w.producer, 0), w.producer.identity),
      needs: [onTransaction('write', w), onTopic('write', w)],
      from: 3,
    },
  ],
  Fetch: (w) => [{ request: fetchRequest(w.topic, [{}]), needs: [onTopic('read', w)] }],
  ListOffsets: (w) => [{ request: { topics: withPartition(w, { timestamp: -1 }) }, needs: [onTopic('describe', w)] }],
  Metadata: (w) => [
    { request: { topics: [{ name: w.topic.name }] }, needs: [onTopic('describe', w)] },
    { request: { topics: [{ name: null, topicId: w.topic.topicId }] }, needs: [onTopic('describe', w)], from: 12 },
    { request: { topics: null }, shows: [onTopic('describe', w)] },
    {
      request: { topics: [{ name: w.newTopic }] },
      needs: ['describe', 'create'].map((operation) => [operation, 'topic', w.newTopic]),
    },
  ],
  OffsetCommit: (w) => [
    { request: { groupId: w.idle.groupId, topics: commits(w) }, needs: [onGroup('read', w.idle), onTopic('read', w)] },
  ],
  OffsetFetch: (w) => [
    {
      request: offsetsQuery(w, [{ ...w.topic, partitionIndexes: [0] }]),
      needs: [onGroup('describe', w.idle), onTopic('describe', w)],
    },
    { request: offsetsQuery(w, null), needs: [onGroup('describe', w.idle)], shows: [onTopic('describe', w)], from: 2 },
  ],
  FindCoordinator: ({ idle, producer }) => [
    { request: { key: idle.groupId, coordinatorKeys: [idle.groupId] }, needs: [onGroup('describe', idle)] },
    {
      request: { keyType: 1, key: producer.transactionalId, coordinatorKeys: [producer.transactionalId] },
      needs: [onTransaction('describe', { producer })],
      from: 1,
    },
  ],
  JoinGroup: ({ idle }) => [
    {
      request: { ...identity(idle), sessionTimeoutMs: 30_000, protocolType: 'test', protocols: [{ name: 'range' }] },
      needs: [onGroup('read', idle)],
    },
  ],
  Heartbeat: ({ member }) => [{ request: identity(member), needs: [onGroup('read', member)] }],
  LeaveGroup: ({ member }) => [
    { request: { ...identity(member), members: [identity(member)] }, needs: [onGroup('read', member)] },
  ],
  SyncGroup: ({ member }) => [
    { request: { ...identity(member), protocolType: 'test', protocolName: 'range' }, needs: [onGroup('read', member)] },
  ],
  DescribeGroups: ({ member }) => [{ request: { groups: [member.groupId] }, needs: [onGroup('describe', member)] }],
  ListGroups: ({ idle }) => [{ request: {}, shows: [onGroup('describe', idle)] }],
  CreateTopics: (w) => [{ request: { topics: [newTopic(w.newTopic)] }, needs: [['create', 'topic', w.newTopic]] }],
  DeleteTopics: (w) => [
    { request: { topics: [{ name: w.topic.name }], topicNames: [w.topic.name] }, needs: [onTopic('delete', w)] },
    { request: { topics: [{ topicId: w.topic.topicId }] }, needs: [onTopic('delete', w)], from: 6 },
  ],
  DeleteRecords: (w) => [{ request: { topics: withPartition(w, { offset: 1 }) }, needs: [onTopic('delete', w)] }],
  InitProducerId: (w) => [
    { request: { transactionalId: null }, needs: [onCluster('idempotent-write')] },
    { request: { ...w.producer.identity, transactionTimeoutMs: 1000 }, needs: [onTransaction('write', w)] },
  ],
  OffsetForLeaderEpoch: (w) => [{ request: { topics: withPartition(w) }, needs: [onTopic('describe', w)] }],
  AddPartitionsToTxn: (w) => [
    {
      request: {
        v3AndBelowTransactionalId: w.producer.transactionalId,
        v3AndBelowProducerId: w.producer.producerId,
        v3AndBelowTopics: [{ name: w.topic.name, partitions: [0] }],
      },
      needs: [onTransaction('write', w), onTopic('write', w)],
    },
  ],
  AddOffsetsToTxn: (w) => [
    {
      request: { ...w.producer.identity, groupId: w.member.groupId },
      needs: [onTransaction('write', w), onGroup('read', w.member)],
    },
  ],
  EndTxn: (w) => [{ request: { ...w.producer.identity, committed: true }, needs: [onTransaction('write', w)] }],
  TxnOffsetCommit: (w) => [
    {
      request: { ...w.producer.identity, groupId: w.idle.groupId, topics: commits(w) },
      needs: [onTransaction('write', w), onGroup('read', w.idle), onTopic('read', w)],
    },
  ],
  DescribeAcls: (w) => [{ request: anyRuleOf(w), needs: [onCluster('describe')] }],
  CreateAcls: ({ user }) => [
    {
      request: {
        creations: [
          { resourceType: 2, resourceName: '*', principal: `User:${user}`, host: '*', operation: 2, permissionType: 3 },
        ],
      },
      needs: [onCluster('alter')],
    },
  ],
  DeleteAcls: (w) => [{ request: { filters: [anyRuleOf(w)] }, needs: [onCluster('alter')] }],
  DescribeConfigs: (w) => [
    { request: topicConfigs(w), needs: [onTopic('describe-configs', w)] },
    { request: { resources: [{ resourceType: 4, resourceName: '' }] }, needs: [onCluster('describe-configs')] },
  ],
  AlterConfigs: (w) => [
    { request: topicConfigs(w), needs: [onTopic('alter-configs', w)] },
    { request: BROKER_CONFIGS, needs: [onCluster('alter-configs')], otherwise: 42 },
  ],
  IncrementalAlterConfigs: (w) => GUARDED_REQUESTS.AlterConfigs(w),
  DescribeLogDirs: () => [
    { request: { topics: null }, needs: [onCluster('describe')], from: 3 },
    { request: { topics: null }, shows: [onCluster('describe')], to: 2 },
  ],
  CreatePartitions: (w) => [
    { request: { topics: [{ name: w.topic.name, count: 2, assignments: null }] }, needs: [onTopic('alter', w)] },
  ],
  DeleteGroups: ({ idle }) => [{ request: { groupsNames: [idle.groupId] }, needs: [onGroup('delete', idle)] }],
  ElectLeaders: (w) => [
    { request: { topicPartitions: null }, needs: [onCluster('alter')], from: 1 },
    {
      request: { topicPartitions: [{ topic: w.topic.name, partitions: [0] }] },
      needs: [onCluster('alter')],
      otherwise: 84,
    },
  ],
  ListPartitionReassignments: () => [{ request: {}, needs: [onCluster('describe')] }],
  OffsetDelete: (w) => [
    {
      request: { groupId: w.idle.groupId, topics: withPartition(w) },
      needs: [onGroup('delete', w.idle), onTopic('read', w)],
    },
  ],
  DescribeClientQuotas: () => [{ request: {}, needs: [onCluster('describe-configs')] }],
  DescribeUserScramCredentials: () => [{ request: { users: null }, needs: [onCluster('describe')] }],
  AlterUserScramCredentials: ({ user }) => [
    { request: { deletions: [{ name: user, mechanism: 1 }] }, needs: [onCluster('alter')] },
  ],
  DescribeCluster: () => [{ request: {} }],
  DescribeProducers: (w) => [
    { request: { topics: [{ name: w.topic.name, partitionIndexes: [0] }] }, needs: [onTopic('read', w)] },
  ],
  DescribeTransactions: (w) => [
    {
      request: { transactionalIds: [w.producer.transactionalId] },
      needs: [onTransaction('describe', w)],
      shows: [onTopic('describe', w)],
    },
  ],
  ListTransactions: (w) => [{ request: {}, shows: [onTransaction('describe', w)] }],
  ConsumerGroupHeartbeat: (w) => [
    {
      request: {
        ...{ groupId: w.consumer.groupId, memberId: 'intruder', rebalanceTimeoutMs: 1000 },
        ...{ subscribedTopicNames: [w.topic.name], topicPartitions: [] },
      },
      needs: [onGroup('read', w.consumer), onTopic('describe', w)],
    },
  ],
  ConsumerGroupDescribe: (w) => [
    { request: { groupIds: [w.consumer.groupId] }, needs: [onGroup('describe', w.consumer), onTopic('describe', w)] },
  ],
  ListConfigResources: () => [{ request: {}, needs: [onCluster('describe-configs')] }],
  DescribeTopicPartitions: (w) => [
    { request: { topics: [{ name: w.topic.name }] }, needs: [onTopic('describe', w)] },
    { request: { topics: [] }, shows: [onTopic('describe', w)] },
  ],
};
