import type { Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import { Pacer } from '../pacer.ts';
import { topicById, topicByName } from '../partitions.ts';
import { logRefusal, Refusal, refusalForChange } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import { defineHandler } from '../request-handler.ts';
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

function find(broker: BrokerView, { name, topicId }: WantedTopic): Topic | Refusal {
  if ((name === null) === (topicId === ZERO_UUID)) return AMBIGUOUS;
  return name === null ? topicById(broker, topicId) : topicByName(broker, name);
}

/** The same for a topic's name and its id. */
function identityOf(broker: BrokerView, wanted: WantedTopic): string {
  const topic = find(broker, wanted);
  return topic instanceof Refusal ? `${wanted.topicId}/${wanted.name}` : topic.id;
}

export const deleteTopicsHandler = defineHandler(DeleteTopics, async (request, context) => {
  const { broker } = context;
  const all = [...request.topics, ...request.topicNames.map((name) => ({ name, topicId: ZERO_UUID }))];
  const repeats = repeatsIn(all.map((wanted) => identityOf(broker, wanted)));
  const found = distinctBy(all, ({ topicId, name }) => `${topicId}/${name}`).map((wanted) => ({
    wanted,
    topic: repeats.has(identityOf(broker, wanted)) ? REPEATED : find(broker, wanted),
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
