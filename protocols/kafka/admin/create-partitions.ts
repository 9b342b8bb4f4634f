import type { Topic, TopicChange } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import { topicByName } from '../partitions.ts';
import { Refusal, refusalFor } from '../refusal.ts';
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

/** Assignments are checked as Kafka checks them, and then only counted, since ownership follows bundles. */
function assignmentProblem({ count, assignments }: WantedTopic, topic: Topic, broker: BrokerView): string | undefined {
  if (assignments === null) return undefined;
  const added = count - topic.partitionCount;
  if (assignments.length !== added) return `${added} new partitions have ${assignments.length} assignments`;
  const numbered = assignments.map(({ brokerIds }, at) => ({ partitionIndex: topic.partitionCount + at, brokerIds }));
  return replicasProblem(numbered, broker);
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
  const results = await mapInWaves(distinct, async (wanted) => {
    const { name } = wanted;
    const outcome = repeats.has(name) ? REPEATED : await grow(wanted, validateOnly, context.broker).catch(refusalFor);
    return { name, ...statusOf(outcome, context, { api: CreatePartitions.name, topic: name }) };
  });
  return { results };
});
