import type { z } from 'zod';
import type { PartitionSummary } from '../../../broker/operations/topics/topic-operations.ts';
import { DEFAULT_TIMESTAMP_LEAD_MS, TIMESTAMP_LEAD } from '../../../broker/topics/topic-settings.ts';
import { DEFAULT_NAMESPACE, type Topic as StoredTopic } from '../../../broker/topics/topics.ts';
import { invalid, unlessUnavailable } from '../errors.ts';
import { unknownName } from '../input.ts';
import { MAX_SIZED_PARTITIONS } from '../limits.ts';
import { paged } from '../paging.ts';
import { type Call, type Route, route } from '../route.ts';
import { pageOf } from '../schemas/common.ts';
import { NewTopic, Topic, TopicChange, TopicDetail, TopicsQuery } from '../schemas/topics.ts';
import { actionsOn, checkOnTopic, mayOnTopic, topicFor, visibleTopics } from '../topic-rights.ts';
import type * as Json from '../types.ts';

const role = 'management';

function topicJson(
  { namespace, name, partitionCount }: StoredTopic,
  partitions?: readonly PartitionSummary[],
): Json.Topic {
  const messages = partitions?.reduce((sum, { startOffset, endOffset }) => sum + endOffset - startOffset, 0) ?? null;
  const bytes = partitions?.reduce((sum, each) => sum + each.bytes, 0) ?? null;
  return { namespace, name, partitionCount, messages, bytes };
}

/** Of as many as the limit allows, and of none while an owner is missing, since the topics must still be listed. */
async function partitionsOf(
  { broker }: Call,
  topics: readonly StoredTopic[],
): Promise<Map<StoredTopic, PartitionSummary[]>> {
  const measured = new Map<StoredTopic, PartitionSummary[]>();
  let room = MAX_SIZED_PARTITIONS;
  for (const topic of topics) {
    if (topic.partitionCount > room) continue;
    room -= topic.partitionCount;
    measured.set(topic, []);
  }
  const byName = new Map([...measured].map(([{ namespace, name }, own]) => [`${namespace}/${name}`, own]));
  const partitions = await (await broker.operations.topics())
    .partitions([...measured.keys()], { isImpatient: true })
    .catch(unlessUnavailable);
  for (const each of partitions ?? []) byName.get(`${each.namespace}/${each.topic}`)?.push(each);
  return partitions ? measured : new Map();
}

async function list(call: Call<z.output<typeof TopicsQuery>>): Promise<Json.Page<Json.Topic>> {
  const { query } = call;
  const visible = visibleTopics(call).filter(({ namespace }) => namespace === (query.namespace ?? namespace));
  const { items, total } = paged(visible, query, ['name'], ['namespace']).page;
  const sizes = query.sizes ? await partitionsOf(call, items) : undefined;
  return { items: items.map((topic) => topicJson(topic, sizes?.get(topic))), total };
}

/** Of every config that takes effect. */
function defaultConfigOf({ broker }: Call): Map<string, string> {
  return new Map([...broker.topics.defaultConfig, [TIMESTAMP_LEAD, String(DEFAULT_TIMESTAMP_LEAD_MS)]]);
}

async function describe(call: Call): Promise<Json.TopicDetail> {
  const { operations } = call.broker;
  const topic = topicFor(call, 'describe');
  const partitions = await (await operations.topics()).partitions([topic]);
  const shown = (config: ReadonlyMap<string, string>): Record<string, string> =>
    mayOnTopic(call, 'describe-configs', topic) ? Object.fromEntries(config) : {};
  return {
    ...topicJson(topic, partitions),
    id: topic.id,
    config: shown(topic.config),
    defaultConfig: shown(defaultConfigOf(call)),
    partitions: partitions.map(({ partition, startOffset, endOffset, bytes, owner }) => {
      return { partition, startOffset, endOffset, bytes, brokerId: owner };
    }),
    actions: actionsOn(call, topic),
  };
}

/** Only configs that take effect can be set. Any that Kafka's tools have set can be removed. */
function changed(
  call: Call,
  config: ReadonlyMap<string, string>,
  changes: Json.TopicChange['config'] = {},
): Map<string, string> {
  const defaultConfig = defaultConfigOf(call);
  const result = new Map(config);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null && result.delete(name)) continue;
    if (!defaultConfig.has(name)) {
      throw invalid(
        `${unknownName('config', name, [...defaultConfig.keys()])}. Only configs that take effect here can be set`,
      );
    }
    if (value === null) continue;
    const text = String(value).trim();
    // The broker parses into doubles, which would let through what Java's tools fail to read back.
    if (/^[+-]?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) !== BigInt(text))
      throw invalid(`${name} does not fit in 64 bits`);
    if (name === TIMESTAMP_LEAD && !/^\d+$/.test(text)) throw invalid(`${name} must be a whole number from 0`);
    result.set(name, text);
  }
  return result;
}

async function create(call: Call<unknown, z.output<typeof NewTopic>>): Promise<Json.Topic> {
  const { name, namespace = DEFAULT_NAMESPACE, partitionCount, config } = call.body;
  checkOnTopic(call, 'create', { namespace, name });
  const topic = await call.broker.topics.create({
    name,
    namespace,
    partitionCount,
    config: changed(call, new Map(), config),
  });
  call.note({ namespace, name, partitionCount: topic.partitionCount, config });
  return topicJson(topic, []);
}

async function update(call: Call<unknown, Json.TopicChange>): Promise<Json.Topic> {
  const { partitionCount, config } = call.body;
  if (partitionCount === undefined && config === undefined) throw invalid('give partitionCount, config or both');
  const known = topicFor(call, config ? 'configure' : 'grow', partitionCount === undefined ? 'configure' : 'grow');
  const topic = await call.broker.topics.update(known, (current) => ({
    config: changed(call, current.config, config),
    partitionCount: partitionCount === current.partitionCount ? undefined : partitionCount,
  }));
  call.note(call.body);
  return topicJson(topic);
}

export const topicRoutes: readonly Route[] = [
  route('GET /topics', { id: 'topics', role, summary: 'The topics', query: TopicsQuery, answer: pageOf(Topic) }, list),
  route(
    'POST /topics',
    { id: 'createTopic', role, summary: 'Creates one', body: NewTopic, answer: Topic, creates: true },
    create,
  ),
  route(
    'GET /topics/{namespace}/{name}',
    { id: 'topic', role, summary: 'One, with its configs and partitions', answer: TopicDetail },
    describe,
  ),
  route(
    'PATCH /topics/{namespace}/{name}',
    { id: 'updateTopic', role, summary: 'Changes its configs, or adds partitions', body: TopicChange, answer: Topic },
    update,
  ),
  route('DELETE /topics/{namespace}/{name}', { id: 'deleteTopic', role, summary: 'Deletes it' }, (call) =>
    call.broker.topics.delete(topicFor(call, 'delete')),
  ),
];
