import type { Topics } from '../../../../broker/topics/topics.ts';
import type { GroupEntry } from '../group-entry.ts';
import { type CommittedOffset, NO_EXPIRY } from './offset-table.ts';

/** The offsets whose topic is gone. */
export function orphanedOffsets({ offsets }: GroupEntry, topics: Topics): CommittedOffset[] {
  return offsets.topicIds().flatMap((topicId) => (topics.getById(topicId) ? [] : offsets.ofTopic(topicId)));
}

/**
 * Offsets are kept while their topic is in use or a transaction has one pending in their place.
 * Otherwise they last for `retentionMs` from their commit or, if that is
 * later, from the moment at which the group lost its last member.
 */
export function expiredOffsets(
  { group, offsets, pending, emptiedAtMs }: GroupEntry,
  topics: Topics,
  nowMs: number,
  retentionMs: number,
): CommittedOffset[] {
  const inUse = group.topicsInUse();
  if (inUse === 'all') return [];
  const isExpired = ({ committedAtMs, expiresAtMs }: CommittedOffset): boolean =>
    nowMs >= (expiresAtMs === NO_EXPIRY ? Math.max(committedAtMs, emptiedAtMs ?? 0) + retentionMs : expiresAtMs);
  return offsets.topicIds().flatMap((topicId) => {
    const topic = topics.getById(topicId);
    if (!topic || inUse.has(topic.name)) return [];
    return offsets.ofTopic(topicId).filter((offset) => isExpired(offset) && pending.ofPartition(offset).length === 0);
  });
}
