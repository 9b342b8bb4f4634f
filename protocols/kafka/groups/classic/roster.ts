import { ErrorCode } from '../../error-codes.ts';
import { type Leaver, type MemberProfile, type MemberSnapshot, NO_BYTES, type Protocol } from './types.ts';

/** Charged for each member and each protocol, so that a great many empty ones cannot slip under a limit in bytes. */
const ENTRY_OVERHEAD_BYTES = 64;

export interface Member extends MemberSnapshot {
  assignment: Buffer;
  /** It has not been part of a generation yet. */
  isNew: boolean;
  /** It is part of the current generation and has not asked for its assignment. */
  owesSync: boolean;
}

export function profileBytes({ instanceId, clientId, protocols }: MemberProfile): number {
  let bytes = ENTRY_OVERHEAD_BYTES + Buffer.byteLength(instanceId ?? '') + Buffer.byteLength(clientId);
  for (const { name, metadata } of protocols) bytes += ENTRY_OVERHEAD_BYTES + Buffer.byteLength(name) + metadata.length;
  return bytes;
}

export function metadataFor(member: Member, protocolName: string | null): Buffer {
  return member.profile.protocols.find(({ name }) => name === protocolName)?.metadata ?? NO_BYTES;
}

/** A group's members, its leader, and the protocols that they have in common. */
export class Roster {
  readonly #members = new Map<string, Member>();
  readonly #byInstanceId = new Map<string, Member>();
  readonly #supportersByProtocol = new Map<string, number>();
  #sizeBytes = 0;
  /** Null exactly when there are no members. */
  leaderId: string | null = null;

  get size(): number {
    return this.#members.size;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  all(): Member[] {
    return [...this.#members.values()];
  }

  get(memberId: string): Member | undefined {
    return this.#members.get(memberId);
  }

  getStatic(instanceId: string | null): Member | undefined {
    return instanceId === null ? undefined : this.#byInstanceId.get(instanceId);
  }

  /** The member that a request names, or the reason to refuse it. */
  identify({ memberId, instanceId }: Leaver): Member | ErrorCode {
    const member = instanceId === null ? this.get(memberId) : this.getStatic(instanceId);
    if (!member) return ErrorCode.UnknownMemberId;
    return member.id === memberId ? member : ErrorCode.FencedInstanceId;
  }

  add(member: Member): void {
    this.#members.set(member.id, member);
    this.#index(member);
    this.leaderId ??= member.id;
  }

  remove(member: Member): void {
    this.#members.delete(member.id);
    this.#unindex(member);
    if (this.leaderId === member.id) this.leaderId = this.#members.keys().next().value ?? null;
  }

  /** The successor, whose id may be the same, takes over the member's assignment and its role. */
  replace(member: Member, id: string, profile: MemberProfile): Member {
    const successor = { ...member, id, profile };
    if (id !== member.id) this.#members.delete(member.id);
    this.#unindex(member);
    this.add(successor);
    if (this.leaderId === member.id) this.leaderId = id;
    return successor;
  }

  /** The first of `protocols` that every member supports. */
  firstShared(protocols: readonly Protocol[]): string | undefined {
    return protocols.find(({ name }) => (this.#supportersByProtocol.get(name) ?? 0) === this.size)?.name;
  }

  /** Each member votes for its favourite among the shared protocols. A tie goes to the earliest member's choice. */
  electProtocol(): string | null {
    const votes = new Map<string, number>();
    for (const member of this.#members.values()) {
      const choice = this.firstShared(member.profile.protocols);
      if (choice === undefined) throw new Error('the members of a group have no protocol in common');
      votes.set(choice, (votes.get(choice) ?? 0) + 1);
    }
    return [...votes].sort((a, b) => b[1] - a[1])[0]?.[0] ?? null;
  }

  #index(member: Member): void {
    if (member.profile.instanceId !== null) this.#byInstanceId.set(member.profile.instanceId, member);
    this.#tally(member.profile, 1);
  }

  #unindex(member: Member): void {
    if (member.profile.instanceId !== null) this.#byInstanceId.delete(member.profile.instanceId);
    this.#tally(member.profile, -1);
  }

  #tally(profile: MemberProfile, change: 1 | -1): void {
    this.#sizeBytes += change * profileBytes(profile);
    for (const name of new Set(profile.protocols.map((protocol) => protocol.name))) {
      const supporters = (this.#supportersByProtocol.get(name) ?? 0) + change;
      if (supporters === 0) this.#supportersByProtocol.delete(name);
      else this.#supportersByProtocol.set(name, supporters);
    }
  }
}
