import { mapByWeight } from '../../../broker/in-turns.ts';
import type { BacklogConsumer, BacklogSummary, OnMissing } from '../../../broker/operations/backlog-source.ts';
import { totalLag } from '../../../broker/operations/lag.ts';
import type { Reading, TopicOperations } from '../../../broker/operations/topics/topic-operations.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { ShareState } from './owned-subscriptions.ts';

export type Share = ShareState & Reading;

/** A subscription's shares, of which it has at least one. */
export type Shares = readonly [Share, ...Share[]];

export const shareOf = (state: ShareState, topic: Topic): Share =>
  Object.assign({ topic, holdsRetention: true }, state);

/** A client's consumer subscribes to each partition separately, under one name. */
export function consumersOf(shares: Shares): BacklogConsumer[] {
  const byId = new Map<string, BacklogConsumer>();
  for (const { consumers } of shares) {
    const repeats = new Map<string, number>();
    for (const consumer of consumers) {
      // Two on one partition are two consumers, whatever they call themselves.
      const repeat = repeats.get(consumer.id) ?? 0;
      repeats.set(consumer.id, repeat + 1);
      const key = `${repeat} ${consumer.id}`;
      const unacknowledged = (byId.get(key)?.unacknowledged ?? 0) + (consumer.unacknowledged ?? 0);
      byId.set(key, { ...consumer, unacknowledged });
    }
  }
  return [...byId.values()];
}

/** Measures all the subscriptions in one call for each bundle. */
export async function summarize(
  subscriptions: readonly Shares[],
  operations: TopicOperations,
  onMissing?: OnMissing,
): Promise<BacklogSummary[]> {
  const measured = await operations.positions(
    subscriptions,
    ({ offset, activeConsumer, isDelayed }) => ({ offset, consumer: activeConsumer ?? undefined, isDelayed }),
    onMissing,
  );
  const summaryOf = (shares: Shares, index: number): BacklogSummary => {
    const [{ topic, name }] = shares;
    const positions = measured[index] ?? [];
    const consumers = consumersOf(shares);
    return {
      kind: 'subscription',
      scope: topic.namespace,
      name,
      topic: topic.name,
      protocol: 'native',
      state: shares.find(({ type }) => type !== null)?.type ?? 'Idle',
      consumers: consumers.length,
      unacknowledged: consumers.reduce((sum, { unacknowledged }) => sum + (unacknowledged ?? 0), 0),
      topics: [topic.name],
      positions,
      ...totalLag(positions),
    };
  };
  return mapByWeight(subscriptions, summaryOf, ({ length }) => length);
}
