import { type Ownership, partitionKey } from '../../broker/ownership.ts';
import { DEFAULT_NAMESPACE, type Topic } from '../../broker/topics/topics.ts';
import type { Log } from '../../storage/log/log.ts';
import type { BrokerView } from '../handler.ts';
import { ErrorCode } from './error-codes.ts';
import { Refusal, refusalFor } from './refusal.ts';

export const NO_EPOCH = -1;
export const NO_OFFSET = -1;
export const READ_COMMITTED = 1;

const UNKNOWN_TOPIC = new Refusal(ErrorCode.UnknownTopicOrPartition, 'the topic does not exist');
const UNKNOWN_TOPIC_ID = new Refusal(ErrorCode.UnknownTopicId, 'no topic has this id');
const UNKNOWN_PARTITION = new Refusal(ErrorCode.UnknownTopicOrPartition, 'the topic has no such partition');
const NOT_OWNER = new Refusal(ErrorCode.NotLeaderOrFollower, 'another broker owns the partition');
export const LOG_CLOSED = new Refusal(ErrorCode.NotLeaderOrFollower, 'the partition was deleted or has moved');
const OLD_EPOCH = new Refusal(ErrorCode.FencedLeaderEpoch, "the leader epoch is older than the broker's");
const FUTURE_EPOCH = new Refusal(ErrorCode.UnknownLeaderEpoch, "the leader epoch is newer than the broker's");

export function topicByName(broker: BrokerView, name: string): Topic | Refusal {
  return broker.topics.get(name) ?? UNKNOWN_TOPIC;
}

/** As `topicByName`, for the requests in which Kafka tells a name that no topic could have from an unused one. */
export function topicByValidName(broker: BrokerView, name: string): Topic | Refusal {
  const topic = topicByName(broker, name);
  try {
    if (topic instanceof Refusal) broker.topics.validate({ name });
    return topic;
  } catch (error) {
    return refusalFor(error);
  }
}

/** An id must not reach into another namespace, which no name could. */
export function topicById(broker: BrokerView, id: string): Topic | Refusal {
  const topic = broker.topics.getById(id);
  return topic?.namespace === DEFAULT_NAMESPACE ? topic : UNKNOWN_TOPIC_ID;
}

export function bundleOfPartition(ownership: Ownership, topicId: string, partition: number): number {
  return ownership.bundleOf(partitionKey(topicId, partition));
}

interface OpenPartition {
  readonly bundle: number;
  readonly log: Log;
}

/** Spares a request for a thousand open partitions a thousand awaits, and the making and hashing of their keys. */
const openPartitions = new WeakMap<Topic, (OpenPartition | undefined)[]>();

/** The log of a partition that this broker may serve: at once if it is open, and otherwise a promise that never rejects. */
export function openPartition(
  broker: BrokerView,
  topic: Topic | Refusal,
  partition: number,
): Log | Refusal | Promise<Log | Refusal> {
  if (topic instanceof Refusal) return topic;
  if (partition < 0 || partition >= topic.partitionCount) return UNKNOWN_PARTITION;
  const { ownership } = broker;
  const known = openPartitions.get(topic)?.[partition];
  const bundle = known?.bundle ?? bundleOfPartition(ownership, topic.id, partition);
  if (ownership.ownerOf(bundle).id !== ownership.self.id) return NOT_OWNER;
  if (known && !known.log.closed) return known.log;
  return broker.topics.log(topic, partition).then((log) => {
    const partitions = openPartitions.get(topic) ?? new Array<OpenPartition | undefined>(topic.partitionCount);
    partitions[partition] = { bundle, log };
    openPartitions.set(topic, partitions);
    return log;
  }, refusalFor);
}

/** A closed log would otherwise stay in memory until its partition came back. */
export function forgetPartitionsOf({ topics }: BrokerView, bundle: number): void {
  for (const topic of topics.list(DEFAULT_NAMESPACE)) {
    const partitions = openPartitions.get(topic) ?? [];
    for (const [index, known] of partitions.entries()) if (known?.bundle === bundle) partitions[index] = undefined;
  }
}

/** The log, unless the client believes in another leader epoch. */
export function atLeaderEpoch(log: Log | Refusal, currentLeaderEpoch: number): Log | Refusal {
  if (log instanceof Refusal || currentLeaderEpoch === NO_EPOCH || currentLeaderEpoch === log.epoch) return log;
  return currentLeaderEpoch < log.epoch ? OLD_EPOCH : FUTURE_EPOCH;
}

/** Where the log ends for a reader at this isolation level. */
export function readableEndOf(log: Log, isolationLevel: number): number {
  return isolationLevel === READ_COMMITTED ? log.stableOffset : log.endOffset;
}

/** The topic, if it has this partition. */
export function withPartition(topic: Topic | Refusal, partition: number): Topic | Refusal {
  return topic instanceof Refusal || (partition >= 0 && partition < topic.partitionCount) ? topic : UNKNOWN_PARTITION;
}

export function partitionsOf(topic: Topic): number[] {
  return Array.from({ length: topic.partitionCount }, (_, index) => index);
}
