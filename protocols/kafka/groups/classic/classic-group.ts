import { ErrorCode } from '../../error-codes.ts';
import type { Group, GroupListing, MemberClaim } from '../group.ts';
import { KeyedTimers } from '../keyed-timers.ts';
import { ParkedReplies } from './parked-replies.ts';
import { type Member, metadataFor, Roster } from './roster.ts';
import { type ClassicState, NEXT_STATES } from './states.ts';
import { CONSUMER_PROTOCOL_TYPE, subscribedTopics } from './subscription.ts';
import {
  type ClassicHost,
  type ClassicSnapshot,
  failedJoin,
  failedSync,
  type JoinResult,
  type SyncResult,
} from './types.ts';

/**
 * The state of a group that uses JoinGroup and SyncGroup. The rules that change it are in join.ts, sync.ts,
 * liveness.ts and rebalance.ts. None of them does I/O or waits: time and storage are reached through the host.
 */
export class ClassicGroup implements Group {
  readonly host: ClassicHost;
  readonly roster = new Roster();
  /** Ids that were handed out with MEMBER_ID_REQUIRED and not yet used, oldest first. */
  readonly pendingIds = new Set<string>();
  readonly joins = new ParkedReplies<JoinResult>();
  readonly syncs = new ParkedReplies<SyncResult>();
  /** By the id of a member or a pending member. */
  readonly sessions: KeyedTimers<string>;
  readonly deadlines: KeyedTimers<'initialDelay' | 'join' | 'sync'>;
  generation = 0;
  /** Null until the group has had a member. */
  protocolType: string | null = null;
  protocolName: string | null = null;
  /** The last generation whose leader sent its assignments. */
  assignedGeneration = 0;
  /** A member arrived during the current stretch of the initial delay. */
  isStillGrowing = false;
  #state: ClassicState = 'Empty';
  readonly #onSessionEnd: (group: ClassicGroup, memberId: string) => void;

  constructor(
    host: ClassicHost,
    onSessionEnd: (group: ClassicGroup, memberId: string) => void,
    snapshot?: ClassicSnapshot,
  ) {
    this.host = host;
    this.#onSessionEnd = onSessionEnd;
    this.sessions = new KeyedTimers(host.livenessClock);
    this.deadlines = new KeyedTimers(host.livenessClock);
    if (snapshot) this.#restore(snapshot);
  }

  get state(): ClassicState {
    return this.#state;
  }

  get isIdle(): boolean {
    return this.#state === 'Empty' && this.pendingIds.size === 0;
  }

  get listing(): GroupListing {
    return { groupType: 'classic', protocolType: this.protocolType ?? '', groupState: this.#state };
  }

  moveTo(state: ClassicState): void {
    if (!NEXT_STATES[this.#state].includes(state)) throw new Error(`a group cannot go from ${this.#state} to ${state}`);
    this.#state = state;
  }

  /** The member that made the claim, if it is of this generation. Otherwise the reason to refuse it. */
  verify(claim: MemberClaim): Member | ErrorCode {
    const member = this.roster.identify(claim);
    return typeof member === 'number' || claim.generation === this.generation ? member : ErrorCode.IllegalGeneration;
  }

  startSession(memberId: string, timeoutMs: number): void {
    this.sessions.set(memberId, timeoutMs, () => this.#onSessionEnd(this, memberId));
  }

  renewSession(member: Member): void {
    this.startSession(member.id, member.profile.sessionTimeoutMs);
  }

  /** Ends a member id's session, and answers whatever it waits for with `error`. */
  dismiss(memberId: string, error: ErrorCode): void {
    this.sessions.cancel(memberId);
    this.pendingIds.delete(memberId);
    this.joins.answer(memberId, failedJoin(error, error === ErrorCode.UnknownMemberId ? '' : memberId));
    this.syncs.answer(memberId, failedSync(error));
  }

  remove(member: Member, reason: string): void {
    const { clientId, clientHost } = member.profile;
    this.host.logger.info({ memberId: member.id, clientId, clientHost, reason }, 'a member is out of its group');
    this.dismiss(member.id, ErrorCode.UnknownMemberId);
    this.roster.remove(member);
  }

  /** The current generation, as a member is told of it. */
  joinResult(memberId: string): JoinResult {
    const members = memberId === this.roster.leaderId ? this.roster.all() : [];
    return {
      errorCode: ErrorCode.None,
      generationId: this.generation,
      protocolType: this.protocolType,
      protocolName: this.protocolName,
      leader: this.roster.leaderId ?? '',
      skipAssignment: false,
      memberId,
      members: members.map((member) => ({
        memberId: member.id,
        groupInstanceId: member.profile.instanceId,
        metadata: metadataFor(member, this.protocolName),
      })),
    };
  }

  snapshot(): ClassicSnapshot {
    return {
      generation: this.generation,
      protocolType: this.protocolType,
      protocolName: this.protocolName,
      leaderId: this.roster.leaderId,
      members: this.roster.all().map(({ id, profile, assignment }) => ({ id, profile, assignment })),
    };
  }

  /** A commit that is let in counts as a heartbeat. */
  admitCommit(claim: MemberClaim): ErrorCode {
    // An admin tool, or a consumer that picks its own partitions.
    if (claim.generation < 0 && this.#state === 'Empty') return ErrorCode.None;
    const member = this.verify(claim);
    if (typeof member === 'number') return member;
    // The member knows the new generation but not yet its partitions, so these offsets may be for someone else's.
    if (this.#state === 'CompletingRebalance') return ErrorCode.RebalanceInProgress;
    this.renewSession(member);
    return ErrorCode.None;
  }

  admitTransactionalCommit(claim: MemberClaim): ErrorCode {
    if (claim.generation < 0 && this.#state === 'Empty') return ErrorCode.None;
    const member = this.verify(claim);
    return typeof member === 'number' ? member : ErrorCode.None;
  }

  /** The classic protocol does not fence readers of offsets. */
  admitFetch(): ErrorCode {
    return ErrorCode.None;
  }

  topicsInUse(): ReadonlySet<string> | 'all' {
    const topics = new Set<string>();
    if (this.#state === 'Empty') return topics;
    if (this.#state !== 'Stable' || this.protocolType !== CONSUMER_PROTOCOL_TYPE) return 'all';
    for (const member of this.roster.all()) {
      const subscription = subscribedTopics(metadataFor(member, this.protocolName));
      if (!subscription) return 'all';
      for (const topic of subscription) topics.add(topic);
    }
    return topics;
  }

  close(error: ErrorCode): void {
    this.moveTo('Dead');
    for (const member of this.roster.all()) this.dismiss(member.id, error);
    this.sessions.cancelAll();
    this.deadlines.cancelAll();
  }

  #restore(snapshot: ClassicSnapshot): void {
    this.generation = snapshot.generation;
    this.protocolType = snapshot.protocolType;
    this.protocolName = snapshot.protocolName;
    for (const member of snapshot.members) this.roster.add({ ...member, isNew: false, owesSync: false });
    this.roster.leaderId = snapshot.leaderId;
    this.#state = this.roster.size > 0 ? 'Stable' : 'Empty';
    // Every member gets a whole session in which to find the coordinator again.
    for (const member of this.roster.all()) this.renewSession(member);
  }
}
