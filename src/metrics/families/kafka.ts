import type { BacklogSummary } from '../../../broker/operations/backlog-source.ts';
import { DEFAULT_NAMESPACE } from '../../../broker/topics/topics.ts';
import type { Facts } from '../facts.ts';
import { type Family, labelOf, Table } from '../family.ts';

interface TopicSum {
  readonly name: string;
  readonly topic: string;
  offset: number;
  messages: number;
}

const groupsOf = ({ kinds }: Facts): readonly BacklogSummary[] => kinds.get('group')?.backlogs ?? [];

/** Only where a position is exported, so that the limit on those bounds these too. */
function* topicSumsOf(facts: Facts): Generator<TopicSum> {
  const exported = new Set(facts.kinds.get('group')?.positions.map(({ position }) => position));
  for (const { name, positions } of groupsOf(facts)) {
    const sums = new Map<string, TopicSum>();
    for (const { topic } of positions.filter((position) => exported.has(position))) {
      sums.set(topic, { name, topic, offset: 0, messages: 0 });
    }
    for (const { topic, offset, messages } of positions) {
      const sum = sums.get(topic);
      if (!sum) continue;
      sum.offset += offset ?? 0;
      sum.messages += messages;
    }
    yield* sums.values();
  }
}

/** The cluster's own figures come from the owner of the first bundle, and a topic's from that of its first partition. */
const cluster = new Table(({ broker: { ownership } }: Facts) => (ownership.owns(0) ? [ownership] : []));
const topics = new Table(
  ({ broker, partitions }: Facts) =>
    partitions
      .filter(({ namespace, partition }) => namespace === DEFAULT_NAMESPACE && partition === 0)
      .flatMap(({ topic }) => broker.topics.get(topic) ?? []),
  ({ name }) => ({ topic: name }),
);
const partitions = new Table(
  (facts: Facts) => facts.partitions.filter(({ namespace }) => namespace === DEFAULT_NAMESPACE),
  ({ topic, partition }) => ({ topic, partition }),
);
const groups = new Table(groupsOf, ({ name }) => ({ consumergroup: labelOf(name) }));
const topicSums = new Table(topicSumsOf, ({ name, topic }) => ({ consumergroup: labelOf(name), topic }));
const positions = new Table(
  ({ kinds }: Facts) => kinds.get('group')?.positions ?? [],
  ({ backlog, position: { topic, partition } }) => ({ consumergroup: labelOf(backlog.name), topic, partition }),
);

/** Under kafka_exporter's names and labels. It has no lag in seconds. */
export const KAFKA_FAMILIES: readonly Family<Facts>[] = [
  cluster.gauge('kafka_brokers', 'Brokers in the cluster.', (ownership) => ownership.brokers().length),
  topics.gauge('kafka_topic_partitions', "A topic's partitions.", ({ partitionCount }) => partitionCount),
  partitions.gauge('kafka_topic_partition_current_offset', "A partition's end.", ({ endOffset }) => endOffset),
  partitions.gauge('kafka_topic_partition_oldest_offset', "A partition's start.", ({ startOffset }) => startOffset),
  partitions.gauge('kafka_topic_partition_leader', "The id of a partition's owner.", ({ owner }) => owner),
  groups.gauge('kafka_consumergroup_members', "A group's members.", ({ consumers }) => consumers),
  positions.gauge(
    'kafka_consumergroup_current_offset',
    'The committed offset, or -1.',
    (row) => row.position.offset ?? -1,
  ),
  positions.gauge('kafka_consumergroup_lag', 'Messages after the committed offset.', (row) => row.position.messages),
  positions.gauge('kafka_consumergroup_lag_seconds', 'The age of the oldest of them.', (row) => row.position.seconds),
  topicSums.gauge('kafka_consumergroup_current_offset_sum', "The sum over a topic's partitions.", (row) => row.offset),
  topicSums.gauge('kafka_consumergroup_lag_sum', "The lag in all of a topic's partitions.", (row) => row.messages),
];
