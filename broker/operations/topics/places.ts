import { type Ownership, partitionKey } from '../../ownership.ts';
import type { Topic } from '../../topics/topics.ts';
import { OperationError } from '../operation-error.ts';
import type { Place } from './owned-partitions.ts';

export function placeOf({ id, namespace, name }: Topic, partition: number): Place {
  return { topicId: id, namespace, topic: name, partition };
}

/** On a single node one call serves for all. */
export function bundleOf(ownership: Ownership, { topicId, partition }: Place): number {
  return ownership.isCluster ? ownership.bundleOf(partitionKey(topicId, partition)) : 0;
}

export function checkPartition({ name, partitionCount }: Topic, partition: number): void {
  if (Number.isInteger(partition) && partition >= 0 && partition < partitionCount) return;
  const message = `topic ${name} has no partition ${partition}; its last is ${partitionCount - 1}`;
  throw new OperationError('not_found', message);
}

/** All of them, or the one that is chosen. */
export function partitionsOf(topic: Topic, chosen?: number): number[] {
  if (chosen === undefined) return Array.from({ length: topic.partitionCount }, (_, partition) => partition);
  checkPartition(topic, chosen);
  return [chosen];
}
