import type { Clock } from '../../../../storage/clock.ts';
import type { Logger } from '../../../../storage/logger.ts';
import type { ErrorCode } from '../../error-codes.ts';
import type { MemberClaim } from '../group.ts';
import type { GroupLimits } from '../limits.ts';

export const NO_BYTES: Buffer = Buffer.alloc(0);

/** An assignor that a member offers. Its metadata is the clients' own business. */
export interface Protocol {
  readonly name: string;
  readonly metadata: Buffer;
}

/** What a member says about itself when it joins. */
export interface MemberProfile {
  readonly instanceId: string | null;
  readonly clientId: string;
  readonly clientHost: string;
  readonly sessionTimeoutMs: number;
  readonly rebalanceTimeoutMs: number;
  /** In order of preference. */
  readonly protocols: readonly Protocol[];
}

export interface JoinRequest {
  /** Empty for a client that has none yet. */
  readonly memberId: string;
  readonly protocolType: string;
  readonly profile: MemberProfile;
  /** The client knows MEMBER_ID_REQUIRED. */
  readonly canRetryWithId: boolean;
  /** The client can lead without assigning. */
  readonly canSkipAssignment: boolean;
}

export interface JoinedMember {
  readonly memberId: string;
  readonly groupInstanceId: string | null;
  readonly metadata: Buffer;
}

export interface JoinResult {
  readonly errorCode: ErrorCode;
  readonly generationId: number;
  readonly protocolType: string | null;
  readonly protocolName: string | null;
  readonly leader: string;
  readonly skipAssignment: boolean;
  readonly memberId: string;
  /** Only the leader is told. */
  readonly members: JoinedMember[];
}

export interface SyncRequest extends MemberClaim {
  /** These two are checked if the client sends them. */
  readonly protocolType: string | null;
  readonly protocolName: string | null;
  /** By member id. Only the leader's count. */
  readonly assignments: ReadonlyMap<string, Buffer>;
}

export interface SyncResult {
  readonly errorCode: ErrorCode;
  readonly protocolType: string | null;
  readonly protocolName: string | null;
  readonly assignment: Buffer;
}

/** A member id, an instance id, or both. */
export type Leaver = Omit<MemberClaim, 'generation'>;

/** Called exactly once, at once or later. It must not call back into the group. */
export type Reply<Result> = (result: Result) => void;

export interface MemberSnapshot {
  readonly id: string;
  readonly profile: MemberProfile;
  readonly assignment: Buffer;
}

/** A stable generation, or an empty one: all that outlives a restart. */
export interface ClassicSnapshot {
  readonly generation: number;
  readonly protocolType: string | null;
  readonly protocolName: string | null;
  readonly leaderId: string | null;
  readonly members: readonly MemberSnapshot[];
}

/** Everything outside the state machine. */
export interface ClassicHost {
  readonly livenessClock: Clock;
  /** Its lines name the group. */
  readonly logger: Logger;
  readonly limits: GroupLimits;
  readonly initialRebalanceDelayMs: number;
  uniqueId(): string;
  /** Makes snapshots durable in call order. `done` is called later, never from within this call. */
  store(snapshot: ClassicSnapshot, done: (error: ErrorCode) => void): void;
}

export function failedJoin(errorCode: ErrorCode, memberId: string): JoinResult {
  return {
    errorCode,
    generationId: -1,
    protocolType: null,
    protocolName: null,
    leader: '',
    skipAssignment: false,
    memberId,
    members: [],
  };
}

export function failedSync(errorCode: ErrorCode): SyncResult {
  return { errorCode, protocolType: null, protocolName: null, assignment: NO_BYTES };
}
