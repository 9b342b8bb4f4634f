import { NO_BROKER } from '../../../broker/ownership.ts';
import { DEFAULT_NAMESPACE, type Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import {
  allowedTopicById,
  authorizedClusterOperations,
  authorizedOperations,
  creationDenial,
  denial,
  may,
  OPERATIONS_NOT_ASKED,
} from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_PARTITIONS_CREATED_PER_REQUEST } from '../limits.ts';
import { allBundles, awaitOwners, hasOwner } from '../owners.ts';
import { Pacer } from '../pacer.ts';
import { bundleOfPartition, NO_EPOCH, partitionsOf, topicByName } from '../partitions.ts';
import { logRefusal, Refusal, refusalFor } from '../refusal.ts';
import { distinctBy } from '../repeats.ts';
import { defineHandler, type RequestContext, type RequestHandler } from '../request-handler.ts';
import {
  array,
  bool,
  defineApi,
  int16,
  int32,
  type RequestOf,
  type ResponseOf,
  string,
  uuid,
  ZERO_UUID,
} from '../wire/schema.ts';

export const Metadata = defineApi({
  name: 'Metadata',
  key: 3,
  versions: '0-13',
  flexibleVersions: '9+',
  request: {
    topics: array('0+', { topicId: uuid('10+'), name: string('0+', { nullable: '10+' }) }, { nullable: '1+' }),
    allowAutoTopicCreation: bool('4+', { default: true }),
    includeClusterAuthorizedOperations: bool('8-10'),
    includeTopicAuthorizedOperations: bool('8+'),
  },
  response: {
    throttleTimeMs: int32('3+'),
    brokers: array('0+', {
      nodeId: int32('0+'),
      host: string('0+'),
      port: int32('0+'),
      rack: string('1+', { nullable: '1+', default: null }),
    }),
    clusterId: string('2+', { nullable: '2+', default: null }),
    controllerId: int32('1+', { default: -1 }),
    topics: array('0+', {
      errorCode: int16('0+'),
      name: string('0+', { nullable: '12+' }),
      topicId: uuid('10+'),
      isInternal: bool('1+'),
      partitions: array('0+', {
        errorCode: int16('0+'),
        partitionIndex: int32('0+'),
        leaderId: int32('0+'),
        leaderEpoch: int32('7+', { default: -1 }),
        replicaNodes: array('0+', 'int32'),
        isrNodes: array('0+', 'int32'),
        offlineReplicas: array('5+', 'int32'),
      }),
      topicAuthorizedOperations: int32('8+', { default: OPERATIONS_NOT_ASKED }),
    }),
    clusterAuthorizedOperations: int32('8-10', { default: OPERATIONS_NOT_ASKED }),
    errorCode: int16('13+'),
  },
});

type Request = RequestOf<typeof Metadata>;
type WantedTopic = NonNullable<Request['topics']>[number];
type TopicResponse = ResponseOf<typeof Metadata>['topics'][number];
type PartitionResponse = Required<TopicResponse['partitions'][number]>;

const FIRST_VERSION_WITH_EPOCHS = 7;
const CREATE_LATER = new Refusal(ErrorCode.LeaderNotAvailable, 'too many new partitions in one request');

/** A partition's one replica is its owner. In a cluster the epoch is read along with the owner, so that the two match. */
export function describePartition(
  { ownership }: BrokerView,
  topic: Topic,
  partitionIndex: number,
  logEpoch: number,
): PartitionResponse {
  const bundle = bundleOfPartition(ownership, topic.id, partitionIndex);
  const leaderId = ownership.ownerOf(bundle).id;
  const hasLeader = leaderId !== NO_BROKER.id;
  const nodes = hasLeader ? [leaderId] : [];
  return {
    errorCode: hasLeader ? ErrorCode.None : ErrorCode.LeaderNotAvailable,
    partitionIndex,
    leaderId,
    leaderEpoch: ownership.isCluster ? ownership.epochOf(bundle) : logEpoch,
    replicaNodes: nodes,
    isrNodes: nodes,
    offlineReplicas: [],
  };
}

/** As `awaitOwners`, for the partitions of these topics. */
export async function awaitLeaders(topics: readonly (Topic | Refusal)[], context: RequestContext): Promise<void> {
  const { ownership } = context.broker;
  if (!ownership.isCluster || allBundles(ownership).every((bundle) => hasOwner(ownership, bundle))) return;
  const bundles = new Set<number>();
  for (const topic of topics) {
    if (topic instanceof Refusal || bundles.size === ownership.bundleCount) continue;
    for (const index of partitionsOf(topic)) bundles.add(bundleOfPartition(ownership, topic.id, index));
  }
  await awaitOwners(context, [...bundles]);
}

async function describe(topic: Topic, request: Request, context: RequestContext, pacer: Pacer): Promise<TopicResponse> {
  const { broker, version } = context;
  const indexes = partitionsOf(topic);
  const hasEpochs = version >= FIRST_VERSION_WITH_EPOCHS;
  const epochs = hasEpochs ? await pacer.map(indexes, (index) => broker.topics.epoch(topic, index)) : [];
  if (!hasEpochs) await pacer.step(indexes.length);
  const partitions = indexes.map((index) => describePartition(broker, topic, index, epochs[index] ?? NO_EPOCH));
  const topicAuthorizedOperations = request.includeTopicAuthorizedOperations
    ? authorizedOperations(context, 'topic', topic.name)
    : undefined;
  return { errorCode: ErrorCode.None, name: topic.name, topicId: topic.id, partitions, topicAuthorizedOperations };
}

async function findMissing(
  broker: BrokerView,
  name: string,
  mayCreate: (topic: Topic) => boolean | Refusal,
): Promise<Topic | Refusal> {
  try {
    const allowed = mayCreate(broker.topics.validate({ name }));
    if (allowed instanceof Refusal) return allowed;
    return allowed ? await broker.topics.create({ name }) : topicByName(broker, name);
  } catch (error) {
    const refusal = refusalFor(error);
    if (broker.ownership.isCluster && refusal.errorCode === ErrorCode.KafkaStorageError) {
      return new Refusal(ErrorCode.LeaderNotAvailable, 'the topic cannot be created for now', error);
    }
    if (refusal.errorCode !== ErrorCode.TopicAlreadyExists) return refusal;
    // Another client is creating it too.
    return broker.topics.get(name) ?? new Refusal(ErrorCode.LeaderNotAvailable, 'the topic is being created');
  }
}

function wantedTopics(request: Request, context: RequestContext): WantedTopic[] {
  const { broker, version } = context;
  const { topics } = request;
  if (topics === null || (version === 0 && topics.length === 0)) {
    return broker.topics
      .list(DEFAULT_NAMESPACE)
      .filter(({ name }) => may(context, 'describe', 'topic', name))
      .map(({ name }) => ({ name, topicId: ZERO_UUID }));
  }
  return distinctBy(topics, ({ topicId, name }) => (topicId === ZERO_UUID ? `${topicId}${name}` : topicId));
}

async function describeTopics(
  request: Request,
  context: RequestContext,
  autoCreate: boolean,
): Promise<TopicResponse[]> {
  const { broker } = context;
  let newPartitions = 0;
  const mayCreate = ({ name, partitionCount }: Topic): boolean | Refusal => {
    const denied = autoCreate && creationDenial(context, name);
    if (denied) return denied;
    newPartitions += partitionCount;
    return autoCreate && (newPartitions <= MAX_PARTITIONS_CREATED_PER_REQUEST || CREATE_LATER);
  };
  const find = ({ topicId, name }: WantedTopic): Topic | Refusal | Promise<Topic | Refusal> =>
    topicId === ZERO_UUID
      ? (denial(context, 'describe', 'topic', name ?? '') ??
        broker.topics.get(name ?? '') ??
        findMissing(broker, name ?? '', mayCreate))
      : allowedTopicById(context, 'describe', topicId);
  const pacer = new Pacer();
  const found = await pacer.map(wantedTopics(request, context), async (wanted) => ({
    wanted,
    topic: await find(wanted),
  }));
  await awaitLeaders(
    found.map(({ topic }) => topic),
    context,
  );
  const responses: TopicResponse[] = [];
  for (const { wanted, topic } of found) {
    const outcome = topic instanceof Refusal ? topic : await describe(topic, request, context, pacer).catch(refusalFor);
    responses.push(outcome instanceof Refusal ? refuse(wanted, outcome, context) : outcome);
    await pacer.step();
  }
  return responses;
}

function refuse({ topicId, name }: WantedTopic, refusal: Refusal, context: RequestContext): TopicResponse {
  const isById = topicId !== ZERO_UUID;
  logRefusal(context, refusal, { api: Metadata.name, topic: isById ? topicId : name });
  return { errorCode: refusal.errorCode, name: isById ? null : name, topicId, partitions: [] };
}

export function metadataHandler(autoCreateTopics: boolean): RequestHandler {
  return defineHandler(Metadata, async (request, context) => {
    const { ownership } = context.broker;
    return {
      topics: await describeTopics(request, context, autoCreateTopics && request.allowAutoTopicCreation),
      brokers: ownership.brokers().map((node) => ({ nodeId: node.id, ...context.connection.advertisedAddress(node) })),
      clusterId: ownership.clusterId,
      // Clients send topic changes to the controller, and any broker can make them.
      controllerId: ownership.self.id,
      clusterAuthorizedOperations: request.includeClusterAuthorizedOperations
        ? authorizedClusterOperations(context)
        : undefined,
    };
  });
}
