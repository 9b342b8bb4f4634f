import { mapByWeight } from '../../../../broker/in-turns.ts';
import type { BacklogSummary, OnMissing } from '../../../../broker/operations/backlog-source.ts';
import { totalLag } from '../../../../broker/operations/lag.ts';
import type { Reading, TopicOperations } from '../../../../broker/operations/topics/topic-operations.ts';
import { DEFAULT_NAMESPACE, type Topic, type Topics } from '../../../../broker/topics/topics.ts';
import { partitionsOf } from '../../partitions.ts';
import { CONSUMER_PROTOCOL_TYPE } from '../classic/subscription.ts';
import { partitionKey } from '../consumer/partition-set.ts';
import type { GroupState } from './coordinated-groups.ts';

/** A partition that a group reads, or is about to. */
export interface GroupPlace {
  readonly topic: Topic;
  readonly partition: number;
  readonly offset: number | null;
  readonly consumer?: string | undefined;
}

/** Where a group without an offset starts is its client's secret. To count from the start hides nothing that may wait. */
export const readingOf = ({ topic, partition, offset }: GroupPlace): Reading => ({
  topic,
  partition,
  offset: offset ?? 0,
});

/**
 * In order. A group that subscribes reads all the partitions of its topics, and one whose clients pick their own reads only
 * those in which it has committed. Every partition of `whole` is included either way.
 */
export function placesOf(group: GroupState | null, topics: Topics, whole: readonly Topic[] = []): GroupPlace[] {
  const { offsets = [], members = [], protocolType } = group ?? {};
  const committed = new Map(
    offsets.map(({ topicId, partition, offset }) => [partitionKey(topicId, partition), offset]),
  );
  const consumers = new Map(
    members.flatMap(({ id, assigned }) =>
      assigned.map(({ topicId, partition }) => [partitionKey(topicId, partition), id]),
    ),
  );
  const subscribed = [...new Set(members.flatMap((member) => member.subscribed))].flatMap(
    (name) => topics.get(name) ?? [],
  );
  const wholeIds = new Set([...whole, ...subscribed].map(({ id }) => id));
  const isWhole = ({ id }: Topic): boolean => protocolType === CONSUMER_PROTOCOL_TYPE || wholeIds.has(id);
  return [...new Set([...wholeIds, ...offsets.map(({ topicId }) => topicId)])]
    .flatMap((id) => topics.getById(id) ?? [])
    .sort((one, other) => (one.name < other.name ? -1 : 1))
    .flatMap((topic) =>
      partitionsOf(topic).flatMap((partition) => {
        const key = partitionKey(topic.id, partition);
        const offset = committed.get(key) ?? null;
        return offset !== null || isWhole(topic) ? { topic, partition, offset, consumer: consumers.get(key) } : [];
      }),
    );
}

/** Measures all the groups in one call for each bundle. */
export async function summarize(
  groups: readonly { readonly state: GroupState; readonly places: readonly GroupPlace[] }[],
  operations: TopicOperations,
  onMissing?: OnMissing,
): Promise<BacklogSummary[]> {
  const weightOf = ({ places }: (typeof groups)[number]): number => places.length;
  const readingWith = (place: GroupPlace): Reading & { place: GroupPlace } =>
    Object.assign(readingOf(place), { place });
  const readers = await mapByWeight(groups, ({ places }) => places.map(readingWith), weightOf);
  const measured = await operations.positions(readers, ({ place }) => place, onMissing);
  const summaryOf = ({ state, places }: (typeof groups)[number], index: number): BacklogSummary => {
    const positions = measured[index] ?? [];
    return {
      kind: 'group',
      scope: DEFAULT_NAMESPACE,
      name: state.groupId,
      protocol: 'kafka',
      state: state.groupState,
      consumers: state.members.length,
      unacknowledged: null,
      topics: [...new Set(places.map(({ topic }) => topic.name))],
      positions,
      ...totalLag(positions),
    };
  };
  return mapByWeight(groups, summaryOf, weightOf);
}
