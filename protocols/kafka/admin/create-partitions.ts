import type { Topic, TopicChange } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { denial, may } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_PARTITIONS_CREATED_PER_REQUEST } from '../limits.ts';
import { topicByName } from '../partitions.ts';
import { Refusal, refusalForChange } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import { defineHandler } from '../request-handler.ts';
import { array, bool, defineApi, int16, int32, type RequestOf, string } from '../wire/schema.ts';
import { mapInWaves, statusOf } from './items.ts';
import { replicasProblem } from './replicas.ts';

export const CreatePartitions = defineApi({
  name: 'CreatePartitions',
  key: 37,
  versions: '0-3',
  flexibleVersions: '2+',
  request: {
    topics: array('0+', {
      name: string('0+'),
      count: int32('0+'),
      assignments: array('0+', { brokerIds: array('0+', 'int32') }, { nullable: '0+' }),
    }),
    timeoutMs: int32('0+'),
    validateOnly: bool('0+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    results: array('0+', {
      name: string('0+'),
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+', default: null }),
    }),
  },
});

type WantedTopic = RequestOf<typeof CreatePartitions>['topics'][number];

const REPEATED = new Refusal(ErrorCode.InvalidRequest, 'the request names the topic twice');
const TOO_MANY = new Refusal(
  ErrorCode.PolicyViolation,
  `one request may add at most ${MAX_PARTITIONS_CREATED_PER_REQUEST} partitions, in all of its topics`,
);

/** Assignments are checked as Kafka checks them, and then only counted, since ownership follows bundles. */
function assignmentProblem({ count, assignments }: WantedTopic, topic: Topic, broker: BrokerView): string | undefined {
  if (assignments === null) return undefined;
  const added = count - topic.partitionCount;
  if (assignments.length !== added) return `${added} new partitions have ${assignments.length} assignments`;
  const numbered = assignments.map(({ brokerIds }, at) => ({ partitionIndex: topic.partitionCount + at, brokerIds }));
  return replicasProblem(numbered, broker);
}

/** A topic that will be refused anyway adds none. */
function addedBy({ name, count }: WantedTopic, { topics }: BrokerView): number {
  const topic = topics.get(name);
  try {
    return topic ? topics.validateUpdate(topic, { partitionCount: count }).partitionCount - topic.partitionCount : 0;
  } catch {
    return 0;
  }
}

async function grow(wanted: WantedTopic, validateOnly: boolean, broker: BrokerView): Promise<Topic | Refusal> {
  const topic = topicByName(broker, wanted.name);
  if (topic instanceof Refusal) return topic;
  const change: TopicChange = { partitionCount: wanted.count };
  const grown = broker.topics.validateUpdate(topic, change);
  const problem = assignmentProblem(wanted, topic, broker);
  if (problem) return new Refusal(ErrorCode.InvalidReplicaAssignment, problem);
  return validateOnly ? grown : broker.topics.update(topic, () => change);
}

export const createPartitionsHandler = defineHandler(CreatePartitions, async ({ topics, validateOnly }, context) => {
  const repeats = repeatsIn(topics.map(({ name }) => name));
  const distinct = distinctBy(topics, ({ name }) => name);
  const allowed = distinct.filter(({ name }) => may(context, 'alter', 'topic', name));
  const added = allowed.reduce((sum, wanted) => sum + addedBy(wanted, context.broker), 0);
  const excess = added > MAX_PARTITIONS_CREATED_PER_REQUEST ? TOO_MANY : undefined;
  const refuse = (error: unknown): Refusal => refusalForChange(error, context.broker.ownership);
  const results = await mapInWaves(distinct, async (wanted) => {
    const { name } = wanted;
    const refusal = repeats.has(name) ? REPEATED : (denial(context, 'alter', 'topic', name) ?? excess);
    const outcome = refusal ?? (await grow(wanted, validateOnly, context.broker).catch(refuse));
    return { name, ...statusOf(outcome, context, { api: CreatePartitions.name, topic: name }) };
  });
  return { results };
});
