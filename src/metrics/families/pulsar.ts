import type { Facts } from '../facts.ts';
import { type Family, type Labels, labelOf, Table } from '../family.ts';

interface Partition {
  readonly namespace: string;
  readonly topic: string;
  readonly partition: number;
}

/** As Pulsar names a partition, or a topic that has only one. */
function labelsOf({ broker }: Facts, { namespace, topic, partition }: Partition): Labels {
  const suffix = broker.topics.get(topic, namespace)?.partitionCount === 1 ? '' : `-partition-${partition}`;
  return { cluster: broker.ownership.clusterId, namespace, topic: `persistent://${namespace}/${topic}${suffix}` };
}

const subscriptions = new Table(
  (facts: Facts) => facts.kinds.get('subscription')?.positions.map((row) => ({ ...row, facts })) ?? [],
  ({ facts, backlog, position }) => ({ ...labelsOf(facts, position), subscription: labelOf(backlog.name) }),
);

/** Under Pulsar's names and labels. */
export const PULSAR_FAMILIES: readonly Family<Facts>[] = [
  subscriptions.gauge('pulsar_subscription_back_log', 'Messages not yet acknowledged.', (row) => row.position.messages),
];
