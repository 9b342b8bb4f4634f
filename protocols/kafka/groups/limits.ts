const MINUTE_MS = 60_000;
const MEBIBYTE = 1024 * 1024;

export interface GroupLimits {
  /** Kafka's `group.min.session.timeout.ms`. */
  readonly minSessionTimeoutMs: number;
  /** Kafka's `group.max.session.timeout.ms`. */
  readonly maxSessionTimeoutMs: number;
  /** How long a newcomer may wait for its first generation. It sends no heartbeats yet, so it may be long gone. */
  readonly newMemberJoinTimeoutMs: number;
  /** Kafka's `group.consumer.session.timeout.ms`. Under that protocol it is the broker's to choose. */
  readonly consumerSessionTimeoutMs: number;
  /** Kafka's `group.consumer.heartbeat.interval.ms`. */
  readonly consumerHeartbeatIntervalMs: number;
  /** The different regular expressions that one group's members subscribe by. */
  readonly maxPatternsPerGroup: number;
  /** Kafka's `group.max.size` and `group.consumer.max.size`. */
  readonly maxMembers: number;
  /** Member ids that were handed out and not yet used. Beyond this the oldest is forgotten. */
  readonly maxPendingMembers: number;
  /** The names and protocol metadata of one group's members, together. */
  readonly maxMembershipBytes: number;
  /** The assignments of one generation, together. */
  readonly maxAssignmentBytes: number;
  readonly maxGroupsPerBundle: number;
  /** Kafka's `offset.metadata.max.bytes`, which in spite of its name counts UTF-16 code units. */
  readonly maxOffsetMetadataLength: number;
  /** The records of one commit. Each repeats the group id, so they can be far larger than the request. */
  readonly maxCommitBytes: number;
  /** The offsets in one OffsetFetch response. A short request can ask for the same ones again and again. */
  readonly maxOffsetFetchBytes: number;
  /** Kafka's `offsets.retention.minutes`. */
  readonly offsetRetentionMs: number;
  /** Kafka's `offsets.retention.check.interval.ms`. */
  readonly retentionCheckIntervalMs: number;
}

export const DEFAULT_GROUP_LIMITS: GroupLimits = {
  minSessionTimeoutMs: 6_000,
  maxSessionTimeoutMs: 30 * MINUTE_MS,
  newMemberJoinTimeoutMs: 5 * MINUTE_MS,
  consumerSessionTimeoutMs: 45_000,
  consumerHeartbeatIntervalMs: 5_000,
  maxPatternsPerGroup: 100,
  maxMembers: 10_000,
  maxPendingMembers: 10_000,
  maxMembershipBytes: 16 * MEBIBYTE,
  maxAssignmentBytes: 16 * MEBIBYTE,
  maxGroupsPerBundle: 65_536,
  maxOffsetMetadataLength: 4096,
  maxCommitBytes: 16 * MEBIBYTE,
  maxOffsetFetchBytes: 64 * MEBIBYTE,
  offsetRetentionMs: 7 * 24 * 60 * MINUTE_MS,
  retentionCheckIntervalMs: 10 * MINUTE_MS,
};
