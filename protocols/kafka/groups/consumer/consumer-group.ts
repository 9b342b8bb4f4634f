import { ErrorCode } from '../../error-codes.ts';
import type { Group, GroupListing, MemberClaim } from '../group.ts';
import { KeyedTimers } from '../keyed-timers.ts';
import { Members } from './members.ts';
import { Saver } from './saver.ts';
import type {
  ConsumerChanges,
  ConsumerHost,
  ConsumerMember,
  ConsumerSnapshot,
  ConsumerState,
  GroupEpochs,
} from './types.ts';

/**
 * The state of a group that uses ConsumerGroupHeartbeat (KIP-848). The rules that change it are in heartbeat.ts,
 * targets.ts and reconcile.ts. None of them does I/O or waits: time, topics and storage are reached through the host.
 */
export class ConsumerGroup implements Group {
  readonly host: ConsumerHost;
  /** Changed only through `put`, `forget` and `remove`. */
  readonly members = new Members();
  readonly saver: Saver;
  /** On the liveness clock. */
  topicsCheckedAtMs = Number.NEGATIVE_INFINITY;
  /** The host has yet to say what one of the members' patterns matches. */
  awaitsPatterns = false;
  #epochs: GroupEpochs = { groupEpoch: 0, assignmentEpoch: 0, topicsDigest: '' };
  readonly #sessions: KeyedTimers<string>;
  readonly #revocations: KeyedTimers<string>;

  /** A new group, or a stored one whose members' timeouts start now. */
  constructor(host: ConsumerHost, snapshot?: ConsumerSnapshot) {
    this.host = host;
    this.saver = new Saver(host, (memberIds) => this.#changesOf(memberIds));
    this.#sessions = new KeyedTimers(host.livenessClock);
    this.#revocations = new KeyedTimers(host.livenessClock);
    if (snapshot) this.#restore(snapshot);
  }

  get epochs(): GroupEpochs {
    return this.#epochs;
  }

  get state(): ConsumerState {
    if (this.isIdle) return 'Empty';
    if (this.#epochs.groupEpoch > this.#epochs.assignmentEpoch) return 'Assigning';
    return this.members.all().every((member) => this.isReconciled(member)) ? 'Stable' : 'Reconciling';
  }

  get isIdle(): boolean {
    return this.members.size === 0;
  }

  get listing(): GroupListing {
    return { groupType: 'consumer', protocolType: 'consumer', groupState: this.state };
  }

  /** A member in the target's epoch is assigned nothing outside its target, so sizes tell whether it has all of it. */
  isReconciled({ epoch, assigned, target }: ConsumerMember): boolean {
    return epoch === this.#epochs.assignmentEpoch && assigned.size === target.size;
  }

  setEpochs(epochs: Partial<GroupEpochs>): void {
    this.#epochs = { ...this.#epochs, ...epochs };
    this.saver.touch();
  }

  /** Makes the targets out of date. */
  raiseEpoch(): void {
    this.setEpochs({ groupEpoch: this.#epochs.groupEpoch + 1 });
  }

  put(member: ConsumerMember): void {
    const isNewRevocation = this.members.get(member.id)?.revoking !== member.revoking;
    this.members.put(member);
    this.saver.touch(member.id);
    if (isNewRevocation) this.#timeRevocation(member);
  }

  /** Drops a member id without a rebalance. */
  forget(memberId: string): void {
    this.members.delete(memberId);
    this.#sessions.cancel(memberId);
    this.#revocations.cancel(memberId);
    this.saver.touch(memberId);
  }

  remove({ id, profile: { clientId, clientHost } }: ConsumerMember, reason: string): void {
    this.host.logger.info({ memberId: id, clientId, clientHost, reason }, 'a member is out of its group');
    this.forget(id);
    this.raiseEpoch();
  }

  renewSession(member: ConsumerMember): void {
    const timeoutMs = this.host.limits.consumerSessionTimeoutMs;
    this.#sessions.set(member.id, timeoutMs, () => this.#expel(member, 'its session timed out'));
  }

  admitCommit(claim: MemberClaim, knowsMemberEpochs: boolean): ErrorCode {
    if (!knowsMemberEpochs && this.members.get(claim.memberId)) return ErrorCode.UnsupportedVersion;
    return this.admitTransactionalCommit(claim);
  }

  admitTransactionalCommit(claim: MemberClaim): ErrorCode {
    // An admin tool, or a consumer that picks its own partitions.
    return claim.generation < 0 && this.isIdle ? ErrorCode.None : this.admitFetch(claim);
  }

  admitFetch({ memberId, generation }: MemberClaim): ErrorCode {
    const member = this.members.get(memberId);
    if (!member) return ErrorCode.UnknownMemberId;
    return generation === member.epoch ? ErrorCode.None : ErrorCode.StaleMemberEpoch;
  }

  topicsInUse(): ReadonlySet<string> | 'all' {
    const topics = new Set(this.members.all().flatMap(({ profile }) => profile.topicNames));
    for (const pattern of this.members.patterns.keys()) {
      const matches = this.host.topicsMatching(pattern);
      if (!matches) return 'all';
      for (const name of matches) topics.add(name);
    }
    return topics;
  }

  close(error: ErrorCode): void {
    this.#sessions.cancelAll();
    this.#revocations.cancelAll();
    this.saver.close(error);
  }

  #timeRevocation(member: ConsumerMember): void {
    const expel = (): void => this.#expel(member, 'it did not give up its partitions in time');
    if (member.revoking.size === 0) this.#revocations.cancel(member.id);
    else this.#revocations.set(member.id, member.profile.rebalanceTimeoutMs, expel);
  }

  #expel(member: ConsumerMember, reason: string): void {
    this.remove(member, reason);
    this.saver.save();
  }

  #changesOf(memberIds: readonly string[]): ConsumerChanges {
    return {
      epochs: this.#epochs,
      members: memberIds.flatMap((id) => this.members.get(id) ?? []),
      removedIds: memberIds.filter((id) => !this.members.get(id)),
      isEmpty: this.isIdle,
    };
  }

  #restore({ epochs, members }: ConsumerSnapshot): void {
    this.#epochs = epochs;
    for (const member of members) this.members.put(member);
    for (const member of members) {
      this.renewSession(member);
      this.#timeRevocation(member);
    }
  }
}
