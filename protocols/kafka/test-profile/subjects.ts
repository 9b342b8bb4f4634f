import type { BrokerView } from '../../handler.ts';
import type { Subject } from '../../interceptor.ts';
import { AlterConfigs } from '../admin/alter-configs.ts';
import { ResourceType } from '../admin/config-resources.ts';
import { CreatePartitions } from '../admin/create-partitions.ts';
import { DeleteRecords } from '../admin/delete-records.ts';
import { DescribeConfigs } from '../admin/describe-configs.ts';
import { DescribeLogDirs } from '../admin/describe-log-dirs.ts';
import { DescribeProducers } from '../admin/describe-producers.ts';
import { DescribeTopicPartitions } from '../admin/describe-topic-partitions.ts';
import { ElectLeaders } from '../admin/elect-leaders.ts';
import { IncrementalAlterConfigs } from '../admin/incremental-alter-configs.ts';
import { ListPartitionReassignments } from '../admin/list-partition-reassignments.ts';
import { subscribedTopics } from '../groups/classic/subscription.ts';
import { ConsumerGroupDescribe } from '../groups/requests/consumer-group-describe.ts';
import { ConsumerGroupHeartbeat } from '../groups/requests/consumer-group-heartbeat.ts';
import { DeleteGroups } from '../groups/requests/delete-groups.ts';
import { DescribeGroups } from '../groups/requests/describe-groups.ts';
import { FindCoordinator, KeyType } from '../groups/requests/find-coordinator.ts';
import { JoinGroup } from '../groups/requests/join-group.ts';
import { OffsetCommit } from '../groups/requests/offset-commit.ts';
import { OffsetDelete } from '../groups/requests/offset-delete.ts';
import { OffsetFetch } from '../groups/requests/offset-fetch.ts';
import { TxnOffsetCommit } from '../groups/requests/txn-offset-commit.ts';
import { CreateTopics } from '../requests/create-topics.ts';
import { DeleteTopics } from '../requests/delete-topics.ts';
import { sessionsOf } from '../requests/fetch.ts';
import { Fetch } from '../requests/fetch-api.ts';
import { ListOffsets } from '../requests/list-offsets.ts';
import { Metadata } from '../requests/metadata.ts';
import { OffsetForLeaderEpoch } from '../requests/offset-for-leader-epoch.ts';
import { Produce } from '../requests/produce.ts';
import { AddPartitionsToTxn } from '../transactions/requests/add-partitions-to-txn.ts';
import type { Api, RequestOf } from '../wire/schema.ts';

/** Each request has its own way to name a topic. */
type TopicRef = string | { readonly name?: string | null; readonly topic?: string; readonly topicId?: string };

type Reading<Result> = (request: never, broker: BrokerView) => Result;

function topics<A extends Api>(
  api: A,
  read: (request: RequestOf<A>, broker: BrokerView) => readonly TopicRef[] | null | undefined,
): [Api, Reading<readonly TopicRef[] | null | undefined>] {
  return [api, read];
}

function group<A extends Api>(
  api: A,
  read: (request: RequestOf<A>) => string | undefined,
): [Api, Reading<string | undefined>] {
  return [api, read];
}

const listed = <Listed>(request: { topics: Listed }): Listed => request.topics;

const configured = ({ resources }: { resources: { resourceType: number; resourceName: string }[] }): string[] =>
  resources.filter(({ resourceType }) => resourceType === ResourceType.topic).map(({ resourceName }) => resourceName);

/** The requests whose topics each have an outcome of their own. */
const SEPARATE_TOPICS = new Map([
  topics(Produce, ({ topicData }) => topicData),
  topics(Fetch, (request, broker) => sessionsOf(broker).preview(request)),
  topics(ListOffsets, listed),
  topics(Metadata, listed),
  topics(OffsetForLeaderEpoch, listed),
  topics(CreateTopics, listed),
  topics(DeleteTopics, (request) => [...request.topics, ...request.topicNames]),
  topics(CreatePartitions, listed),
  topics(DeleteRecords, listed),
  topics(DescribeProducers, listed),
  topics(DescribeTopicPartitions, listed),
  topics(DescribeConfigs, configured),
  topics(AlterConfigs, configured),
  topics(IncrementalAlterConfigs, configured),
  topics(OffsetCommit, listed),
  topics(TxnOffsetCommit, listed),
  topics(OffsetDelete, listed),
  topics(OffsetFetch, (request) => [request, ...request.groups].flatMap((each): TopicRef[] => each.topics ?? [])),
  topics(AddPartitionsToTxn, ({ v3AndBelowTopics }) => v3AndBelowTopics),
]);

/** The requests that name topics, and fail as a whole. */
const JOINT_TOPICS = new Map([
  topics(JoinGroup, ({ protocols: [first] }) => first && subscribedTopics(first.metadata)),
  topics(ConsumerGroupHeartbeat, ({ subscribedTopicNames }) => subscribedTopicNames),
  topics(DescribeLogDirs, listed),
  topics(ElectLeaders, ({ topicPartitions }) => topicPartitions),
  topics(ListPartitionReassignments, listed),
]);

/** The requests that name a group otherwise than as `groupId`. Of several, the first counts. */
const GROUPS = new Map([
  group(FindCoordinator, ({ keyType, key, coordinatorKeys }) =>
    keyType === KeyType.Group ? (coordinatorKeys[0] ?? key) : undefined,
  ),
  group(OffsetFetch, ({ groupId, groups }) => groups[0]?.groupId ?? groupId),
  group(DescribeGroups, ({ groups }) => groups[0]),
  group(ConsumerGroupDescribe, ({ groupIds }) => groupIds[0]),
  group(DeleteGroups, ({ groupsNames }) => groupsNames[0]),
]);

export function answersEachTopic(api: Api): boolean {
  return SEPARATE_TOPICS.has(api);
}

export function subjectsOf(api: Api): Subject[] {
  const namesTopics = SEPARATE_TOPICS.has(api) || JOINT_TOPICS.has(api);
  const namesGroup = GROUPS.has(api) || 'groupId' in api.request;
  return [...(namesTopics ? ['topic' as const] : []), ...(namesGroup ? ['group' as const] : [])];
}

export function topicNameOf(ref: TopicRef, broker: BrokerView): string | undefined {
  if (typeof ref === 'string') return ref;
  return ref.name || ref.topic || (ref.topicId && broker.topics.getById(ref.topicId)?.name) || undefined;
}

export function topicsOf(api: Api, request: object, broker: BrokerView): string[] {
  const refs = (SEPARATE_TOPICS.get(api) ?? JOINT_TOPICS.get(api))?.(request as never, broker) ?? [];
  return [...new Set(refs.flatMap((ref) => topicNameOf(ref, broker) ?? []))];
}

export function groupOf(api: Api, request: { groupId?: unknown }, broker: BrokerView): string | undefined {
  const groupId = GROUPS.get(api)?.(request as never, broker) ?? request.groupId;
  return typeof groupId === 'string' ? groupId : undefined;
}
