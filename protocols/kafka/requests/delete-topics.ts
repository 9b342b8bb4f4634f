import type { Topic } from '../../../broker/topics/topics.ts';
import { allowedTopicById, allowedTopicByName, denial, mayOnCluster } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Pacer } from '../pacer.ts';
import { topicById, topicByName } from '../partitions.ts';
import { logRefusal, Refusal, refusalForChange } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import {
  array,
  defineApi,
  int16,
  int32,
  type RequestOf,
  type ResponseOf,
  string,
  uuid,
  ZERO_UUID,
} from '../wire/schema.ts';

export const DeleteTopics = defineApi({
  name: 'DeleteTopics',
  key: 20,
  versions: '1-6',
  flexibleVersions: '4+',
  request: {
    topics: array('6+', { name: string('6+', { nullable: '6+', default: null }), topicId: uuid('6+') }),
    topicNames: array('0-5', 'string'),
    timeoutMs: int32('0+'),
  },
  response: {
    throttleTimeMs: int32('1+'),
    responses: array('0+', {
      name: string('0+', { nullable: '6+' }),
      topicId: uuid('6+'),
      errorCode: int16('0+'),
      errorMessage: string('5+', { nullable: '5+', default: null }),
    }),
  },
});

type WantedTopic = RequestOf<typeof DeleteTopics>['topics'][number];
type TopicResponse = ResponseOf<typeof DeleteTopics>['responses'][number];

const REPEATED = new Refusal(ErrorCode.InvalidRequest, 'the request names the topic twice');
const AMBIGUOUS = new Refusal(ErrorCode.InvalidRequest, 'give either a topic name or a topic id');

function find(context: RequestContext, { name, topicId }: WantedTopic): Topic | Refusal {
  if ((name === null) === (topicId === ZERO_UUID)) return AMBIGUOUS;
  const { broker } = context;
  if (mayOnCluster(context, 'delete')) return name === null ? topicById(broker, topicId) : topicByName(broker, name);
  if (name === null) return allowedTopicById(context, 'delete', topicId);
  const topic = allowedTopicByName(context, 'describe', name);
  return topic instanceof Refusal ? topic : (denial(context, 'delete', 'topic', name) ?? topic);
}

/** The same for a topic's name and its id. */
function identityOf(context: RequestContext, wanted: WantedTopic): string {
  const topic = find(context, wanted);
  return topic instanceof Refusal ? `${wanted.topicId}/${wanted.name}` : topic.id;
}

export const deleteTopicsHandler = defineHandler(DeleteTopics, async (request, context) => {
  const { broker } = context;
  const all = [...request.topics, ...request.topicNames.map((name) => ({ name, topicId: ZERO_UUID }))];
  const repeats = repeatsIn(all.map((wanted) => identityOf(context, wanted)));
  const found = distinctBy(all, ({ topicId, name }) => `${topicId}/${name}`).map((wanted) => ({
    wanted,
    topic: repeats.has(identityOf(context, wanted)) ? REPEATED : find(context, wanted),
  }));
  const refuse = (error: unknown): Refusal => refusalForChange(error, broker.ownership);
  const responses = await new Pacer().map(found, async ({ wanted, topic }): Promise<TopicResponse> => {
    const outcome = topic instanceof Refusal ? topic : await broker.topics.delete(topic).then(() => topic, refuse);
    if (!(outcome instanceof Refusal)) return { name: outcome.name, topicId: outcome.id, errorCode: ErrorCode.None };
    logRefusal(context, outcome, { api: DeleteTopics.name, topic: wanted.name ?? wanted.topicId });
    return { ...wanted, errorCode: outcome.errorCode, errorMessage: outcome.errorMessage };
  });
  return { responses };
});
