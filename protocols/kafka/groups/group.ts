import type { ErrorCode } from '../error-codes.ts';

/** Who a request claims to come from. A client outside the group sends an empty member id and generation -1. */
export interface MemberClaim {
  readonly memberId: string;
  /** Set by a static member. */
  readonly instanceId: string | null;
  /** The member's epoch, in a group of the consumer protocol. */
  readonly generation: number;
}

export interface GroupListing {
  readonly groupType: 'classic' | 'consumer';
  /** Empty for a group that only keeps offsets. */
  readonly protocolType: string;
  readonly groupState: string;
}

/** What offsets and housekeeping need from a group, whichever protocol its members speak. */
export interface Group {
  /** It has no members and expects none. */
  readonly isIdle: boolean;
  readonly listing: GroupListing;
  /** Whether the claimant may commit offsets now. */
  admitCommit(claim: MemberClaim, knowsMemberEpochs: boolean): ErrorCode;
  /** Whether a producer may commit offsets in the claimant's name. */
  admitTransactionalCommit(claim: MemberClaim): ErrorCode;
  /** Whether a client that names a member may fetch offsets. */
  admitFetch(claim: MemberClaim): ErrorCode;
  /** The names of the topics whose offsets must not expire, or `all` if the group cannot tell. */
  topicsInUse(): ReadonlySet<string> | 'all';
  /** Answers every parked request with `error`, and cancels every timer. */
  close(error: ErrorCode): void;
}
