import type { BrokerView } from '../../handler.ts';
import { repeatsIn } from '../repeats.ts';

export interface ReplicaAssignment {
  readonly partitionIndex: number;
  readonly brokerIds: readonly number[];
}

/** What Kafka would find wrong with these assignments. */
export function replicasProblem(assignments: readonly ReplicaAssignment[], broker: BrokerView): string | undefined {
  const known = new Set(broker.ownership.brokers().map(({ id }) => id));
  for (const { partitionIndex, brokerIds } of assignments) {
    if (brokerIds.length === 0) return `partition ${partitionIndex} has no replicas`;
    if (repeatsIn(brokerIds).size > 0) return `partition ${partitionIndex} names a broker twice`;
    if (!brokerIds.every((id) => known.has(id)))
      return `partition ${partitionIndex} names a broker that does not exist`;
    if (brokerIds.length !== assignments[0]?.brokerIds.length) return 'partitions differ in their number of replicas';
  }
  return undefined;
}
