import type { ErrorCode } from '../error-codes.ts';

/** Who a request claims to come from. A client outside the group sends an empty member id and generation -1. */
export interface MemberClaim {
  readonly memberId: string;
  /** Set by a static member. */
  readonly instanceId: string | null;
  readonly generation: number;
}

/** What offsets and housekeeping need from a group, whichever protocol its members speak. */
export interface Group {
  /** It has no members and expects none. */
  readonly isIdle: boolean;
  /** Whether the claimant may commit offsets now. */
  admitCommit(claim: MemberClaim, knowsMemberEpochs: boolean): ErrorCode;
  /** Whether a producer may commit offsets in the claimant's name. */
  admitTransactionalCommit(claim: MemberClaim): ErrorCode;
  /** The names of the topics whose offsets must not expire, or `all` if the group cannot tell. */
  topicsInUse(): ReadonlySet<string> | 'all';
  /** Answers every parked request with `error`, and cancels every timer. */
  close(error: ErrorCode): void;
}
