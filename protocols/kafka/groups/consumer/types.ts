import type { Principal } from '../../../../broker/access.ts';
import type { Clock } from '../../../../storage/clock.ts';
import type { Logger } from '../../../../storage/logger.ts';
import type { ErrorCode } from '../../error-codes.ts';
import type { GroupLimits } from '../limits.ts';
import type { PartitionSet } from './partition-set.ts';

/** The member epochs with a meaning of their own. A static member that is `Away` means to come back. */
export const Epoch = { Join: 0, Leave: -1, Away: -2 } as const;

export type AssignorName = 'uniform' | 'range';

/** Under Kafka's names. A group is `Assigning` until its target is up to date, then `Reconciling` until its members are. */
export type ConsumerState = 'Empty' | 'Assigning' | 'Reconciling' | 'Stable';

export interface AssignableTopic {
  readonly id: string;
  readonly name: string;
  readonly partitionCount: number;
}

/** What a member says about itself. */
export interface ConsumerProfile {
  readonly instanceId: string | null;
  readonly rackId: string | null;
  readonly clientId: string;
  readonly clientHost: string;
  readonly rebalanceTimeoutMs: number;
  /** Sorted, without repeats. */
  readonly topicNames: readonly string[];
  /** Empty for none. */
  readonly pattern: string;
  /** The user whose rights limit what the pattern matches. Absent without a pattern, and for one who may see all topics. */
  readonly restrictedUser?: string;
  readonly assignor: AssignorName | null;
}

/** Never changed, only replaced. */
export interface ConsumerMember {
  readonly id: string;
  readonly profile: ConsumerProfile;
  readonly epoch: number;
  /** The epoch that it still has if the answer with `epoch` was lost. */
  readonly previousEpoch: number;
  /** What the assignor wants it to have. */
  readonly target: PartitionSet;
  /** What it may consume. */
  readonly assigned: PartitionSet;
  /** What it has been told to give up, and may still be consuming. */
  readonly revoking: PartitionSet;
}

/** Null, or -1 for the timeout, means "as before". */
export interface HeartbeatRequest {
  readonly memberId: string;
  readonly epoch: number;
  readonly instanceId: string | null;
  readonly rackId: string | null;
  readonly clientId: string;
  readonly clientHost: string;
  /** Undefined for a client that may see all topics. */
  readonly restrictedUser?: string | undefined;
  readonly rebalanceTimeoutMs: number;
  readonly topicNames: readonly string[] | null;
  readonly pattern: string | null;
  readonly assignor: AssignorName | null;
  readonly owned: PartitionSet | null;
}

export interface HeartbeatResult {
  readonly memberId: string;
  readonly epoch: number;
  readonly intervalMs: number;
  /** Null if the member knows it already. */
  readonly assignment: PartitionSet | null;
}

export interface GroupEpochs {
  /** Rises with every change to the members, their subscriptions or their topics. */
  readonly groupEpoch: number;
  /** The group epoch for which the targets were computed. */
  readonly assignmentEpoch: number;
  /** Of the topics that the targets were computed for. */
  readonly topicsDigest: string;
}

/** All that outlives a restart. */
export interface ConsumerSnapshot {
  readonly epochs: GroupEpochs;
  readonly members: readonly ConsumerMember[];
}

/** Takes the stored state to a later one. `members` has only those that have changed. */
export interface ConsumerChanges extends ConsumerSnapshot {
  readonly removedIds: readonly string[];
  readonly isEmpty: boolean;
}

/** Everything outside the state machine. */
export interface ConsumerHost {
  readonly groupId: string;
  readonly livenessClock: Clock;
  /** Its lines name the group. */
  readonly logger: Logger;
  readonly limits: GroupLimits;
  topic(name: string): AssignableTopic | undefined;
  /** The names that a valid pattern matches, or undefined if that is not known yet. Some may be of deleted topics. */
  topicsMatching(pattern: string): ReadonlySet<string> | undefined;
  mayDescribe(user: Principal, topicName: string): boolean;
  /** Stores all of the changes or none. `done` is called later, never from within this call. */
  store(changes: ConsumerChanges, done: (error: ErrorCode) => void): void;
}
