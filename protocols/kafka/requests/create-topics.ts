import type { Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { replicasProblem } from '../admin/replicas.ts';
import { creationDenial, may } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_PARTITIONS_CREATED_PER_REQUEST } from '../limits.ts';
import { Pacer } from '../pacer.ts';
import { logRefusal, Refusal, refusalFor, refusalForChange } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { checkConfigs, describeConfigs, logConfigsWithoutEffect } from '../topic-configs.ts';
import {
  array,
  bool,
  defineApi,
  int8,
  int16,
  int32,
  type RequestOf,
  type ResponseOf,
  string,
  uuid,
} from '../wire/schema.ts';

export const CreateTopics = defineApi({
  name: 'CreateTopics',
  key: 19,
  versions: '2-7',
  flexibleVersions: '5+',
  request: {
    topics: array('0+', {
      name: string('0+'),
      numPartitions: int32('0+'),
      replicationFactor: int16('0+'),
      assignments: array('0+', { partitionIndex: int32('0+'), brokerIds: array('0+', 'int32') }),
      configs: array('0+', { name: string('0+'), value: string('0+', { nullable: '0+' }) }),
    }),
    timeoutMs: int32('0+', { default: 60_000 }),
    validateOnly: bool('1+'),
  },
  response: {
    throttleTimeMs: int32('2+'),
    topics: array('0+', {
      name: string('0+'),
      topicId: uuid('7+'),
      errorCode: int16('0+'),
      errorMessage: string('1+', { nullable: '0+' }),
      topicConfigErrorCode: int16('5+', { tag: 0 }),
      numPartitions: int32('5+', { default: -1 }),
      replicationFactor: int16('5+', { default: -1 }),
      configs: array(
        '5+',
        {
          name: string('5+'),
          value: string('5+', { nullable: '5+' }),
          readOnly: bool('5+'),
          configSource: int8('5+', { default: -1 }),
          isSensitive: bool('5+'),
        },
        { nullable: '5+' },
      ),
    }),
  },
});

type WantedTopic = RequestOf<typeof CreateTopics>['topics'][number];
type TopicResponse = ResponseOf<typeof CreateTopics>['topics'][number];

interface Plan {
  readonly name: string;
  readonly outcome: Topic | Refusal;
}

const UNSET = -1;
/** Copies are the store's business, so a partition has one replica whatever factor was asked for: its owner. */
const REPLICA_COUNT = 1;
const REPEATED = new Refusal(ErrorCode.InvalidRequest, 'the request names the topic twice');
const TOO_MANY = new Refusal(
  ErrorCode.PolicyViolation,
  `one request may create at most ${MAX_PARTITIONS_CREATED_PER_REQUEST} partitions, in all of its topics`,
);

function assignmentProblem({ assignments }: WantedTopic, broker: BrokerView): string | undefined {
  const indexes = new Set(assignments.map(({ partitionIndex }) => partitionIndex));
  if (!assignments.every((_, index) => indexes.has(index))) return 'partitions must count up from 0, each given once';
  return replicasProblem(assignments, broker);
}

/** Assignments are checked as Kafka checks them, and then only counted, since ownership follows bundles. */
function partitionCountOf(wanted: WantedTopic, broker: BrokerView): number | undefined | Refusal {
  const { numPartitions, replicationFactor, assignments } = wanted;
  if (assignments.length === 0) {
    if (replicationFactor > 0 || replicationFactor === UNSET)
      return numPartitions === UNSET ? undefined : numPartitions;
    return new Refusal(ErrorCode.InvalidReplicationFactor, 'the replication factor must be positive, or -1');
  }
  if (numPartitions !== UNSET || replicationFactor !== UNSET) {
    return new Refusal(
      ErrorCode.InvalidRequest,
      'with assignments, the partition count and replication factor must be -1',
    );
  }
  const problem = assignmentProblem(wanted, broker);
  return problem ? new Refusal(ErrorCode.InvalidReplicaAssignment, problem) : assignments.length;
}

/** The topic as it would be created. */
function plan(wanted: WantedTopic, broker: BrokerView): Topic | Refusal {
  const config = checkConfigs(broker.topics, wanted.configs);
  if (config instanceof Refusal) return config;
  const partitionCount = partitionCountOf(wanted, broker);
  if (partitionCount instanceof Refusal) return partitionCount;
  try {
    return broker.topics.validate({ name: wanted.name, partitionCount, config });
  } catch (error) {
    return refusalFor(error);
  }
}

/** One plan for each name. A request for too many partitions creates none. */
async function planAll(topics: readonly WantedTopic[], context: RequestContext, pacer: Pacer): Promise<Plan[]> {
  const repeats = repeatsIn(topics.map(({ name }) => name));
  const distinct = distinctBy(topics, ({ name }) => name);
  if (topics.length <= MAX_PARTITIONS_CREATED_PER_REQUEST) {
    const plans = await pacer.map(distinct, (wanted) => ({
      name: wanted.name,
      outcome: repeats.has(wanted.name)
        ? REPEATED
        : (creationDenial(context, wanted.name) ?? plan(wanted, context.broker)),
    }));
    const total = plans.reduce(
      (sum, { outcome }) => sum + (outcome instanceof Refusal ? 0 : outcome.partitionCount),
      0,
    );
    if (total <= MAX_PARTITIONS_CREATED_PER_REQUEST) return plans;
  }
  return distinct.map(({ name }) => ({ name, outcome: TOO_MANY }));
}

async function create({ name, partitionCount, config }: Topic, context: RequestContext): Promise<Topic> {
  const topic = await context.broker.topics.create({ name, partitionCount, config });
  logConfigsWithoutEffect(context, topic, [...config.keys()]);
  return topic;
}

export const createTopicsHandler = defineHandler(CreateTopics, async ({ topics, validateOnly }, context) => {
  const answer = async ({ name, outcome }: Plan): Promise<TopicResponse> => {
    const topic =
      outcome instanceof Refusal || validateOnly
        ? outcome
        : await create(outcome, context).catch((error) => refusalForChange(error, context.broker.ownership));
    if (topic instanceof Refusal) {
      logRefusal(context, topic, { api: CreateTopics.name, topic: name });
      return { name, errorCode: topic.errorCode, errorMessage: topic.errorMessage };
    }
    const created = { name, topicId: topic.id, errorCode: ErrorCode.None, errorMessage: null };
    if (!may(context, 'describe-configs', 'topic', name)) {
      return { ...created, topicConfigErrorCode: ErrorCode.TopicAuthorizationFailed };
    }
    return {
      ...created,
      numPartitions: topic.partitionCount,
      replicationFactor: REPLICA_COUNT,
      configs: describeConfigs(context.broker.topics, topic),
    };
  };
  const pacer = new Pacer();
  return { topics: await pacer.map(await planAll(topics, context, pacer), answer) };
});
