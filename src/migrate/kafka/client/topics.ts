import { AlterConfigs } from '../../../../protocols/kafka/admin/alter-configs.ts';
import { ResourceType } from '../../../../protocols/kafka/admin/config-resources.ts';
import { CreatePartitions } from '../../../../protocols/kafka/admin/create-partitions.ts';
import { DescribeConfigs } from '../../../../protocols/kafka/admin/describe-configs.ts';
import { ErrorCode } from '../../../../protocols/kafka/error-codes.ts';
import { CreateTopics } from '../../../../protocols/kafka/requests/create-topics.ts';
import type { Decoded } from '../../../../protocols/kafka/wire/schema.ts';
import { chunksOf } from '../chunks.ts';
import type { Cluster, TopicMetadata } from './cluster.ts';
import { CopyFailure, check, failureOf } from './failure.ts';

const TOPICS_PER_REQUEST = 100;
const TIMEOUT_MS = 20_000;
const BROKERS_CHOICE = -1;

export type Configs = ReadonlyMap<string, string>;
export type DescribedConfig = Decoded<typeof DescribeConfigs.response>['results'][number]['configs'][number];

const entriesOf = (configs: Configs): { name: string; value: string }[] =>
  [...configs].map(([name, value]) => ({ name, value }));

/** Gives each topic's configs as they arrive, since all of them together can be large. */
export async function* describeTopicConfigs(
  cluster: Cluster,
  names: readonly string[],
): AsyncGenerator<[name: string, configs: DescribedConfig[] | CopyFailure]> {
  for (const chunk of chunksOf(names, TOPICS_PER_REQUEST)) {
    const resources = chunk.map((resourceName) => ({
      resourceType: ResourceType.topic,
      resourceName,
      configurationKeys: null,
    }));
    const { results } = await cluster.atAnyBroker((connection) => connection.send(DescribeConfigs, { resources }));
    for (const result of results) {
      const action = `read the configs of ${result.resourceName} on ${cluster.side}`;
      yield [result.resourceName, failureOf(result, action) ?? result.configs];
    }
  }
}

/** Gives all the configs that the topic has, or with `validateOnly` would have. A topic that exists is no failure. */
export function createTopic(
  cluster: Cluster,
  { name, partitionCount, configs }: { name: string; partitionCount: number; configs: Configs },
  { validateOnly = false } = {},
): Promise<Configs> {
  const topic = {
    name,
    numPartitions: partitionCount,
    replicationFactor: BROKERS_CHOICE,
    assignments: [],
    configs: entriesOf(configs),
  };
  return cluster.atAnyBroker(async (connection) => {
    const { topics } = await connection.send(CreateTopics, { topics: [topic], timeoutMs: TIMEOUT_MS, validateOnly });
    for (const result of topics) {
      if (result.errorCode !== ErrorCode.TopicAlreadyExists) check(result, `create ${name} on ${cluster.side}`);
    }
    return new Map(topics[0]?.configs?.map((config) => [config.name, config.value ?? '']));
  });
}

export function growTopic(cluster: Cluster, name: string, count: number): Promise<void> {
  return cluster.atAnyBroker(async (connection) => {
    // An earlier try may have worked.
    if (cluster.topics.get(name)?.partitions.length === count) return;
    const request = { topics: [{ name, count, assignments: null }], timeoutMs: TIMEOUT_MS, validateOnly: false };
    const { results } = await connection.send(CreatePartitions, request);
    for (const result of results) check(result, `add partitions to ${name} on ${cluster.side}`);
  });
}

/** Waits until the metadata shows a topic that was just created or grown. */
export function listedTopic(cluster: Cluster, name: string, partitionCount: number): Promise<TopicMetadata> {
  return cluster.retrying(async () => {
    const topic = cluster.topics.get(name);
    if (topic && topic.partitions.length >= partitionCount) return topic;
    throw new CopyFailure('unreachable', `${cluster.side} does not list ${name} yet`);
  });
}

/** Replaces all of a topic's own configs. */
export function setTopicConfigs(cluster: Cluster, name: string, configs: Configs): Promise<void> {
  const resources = [{ resourceType: ResourceType.topic, resourceName: name, configs: entriesOf(configs) }];
  return cluster.atAnyBroker(async (connection) => {
    const { responses } = await connection.send(AlterConfigs, { resources, validateOnly: false });
    for (const response of responses) check(response, `set the configs of ${name} on ${cluster.side}`);
  });
}
