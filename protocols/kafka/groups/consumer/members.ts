import type { PartitionKey } from './partition-set.ts';
import type { AssignorName, ConsumerMember, ConsumerProfile } from './types.ts';

/** Charged for each member and each topic name, so that a great many short ones cannot slip under a limit in bytes. */
const OVERHEAD_BYTES = { member: 256, topicName: 8 } as const;

export function profileBytes({ instanceId, rackId, clientId, topicNames, pattern }: ConsumerProfile): number {
  let bytes = OVERHEAD_BYTES.member + Buffer.byteLength(`${instanceId ?? ''}${rackId ?? ''}${clientId}${pattern}`);
  for (const name of topicNames) bytes += OVERHEAD_BYTES.topicName + Buffer.byteLength(name);
  return bytes;
}

/** A group's members, and who holds each partition. */
export class Members {
  readonly #byId = new Map<string, ConsumerMember>();
  readonly #idsByInstance = new Map<string, string>();
  readonly #holders = new Map<PartitionKey, string>();
  readonly #usersByPattern = new Map<string, number>();
  #profileBytes = 0;

  get size(): number {
    return this.#byId.size;
  }

  get profileBytes(): number {
    return this.#profileBytes;
  }

  /** The patterns in use, each with the number of members that use it. */
  get patterns(): ReadonlyMap<string, number> {
    return this.#usersByPattern;
  }

  all(): ConsumerMember[] {
    return [...this.#byId.values()];
  }

  get(memberId: string): ConsumerMember | undefined {
    return this.#byId.get(memberId);
  }

  getStatic(instanceId: string): ConsumerMember | undefined {
    const memberId = this.#idsByInstance.get(instanceId);
    return memberId === undefined ? undefined : this.get(memberId);
  }

  /** The id of the member that is assigned the partition, or has yet to give it up. */
  holderOf(partition: PartitionKey): string | undefined {
    return this.#holders.get(partition);
  }

  /** The assignor that more members ask for. */
  electAssignor(): AssignorName {
    const votes = (name: AssignorName): number => this.all().filter(({ profile }) => profile.assignor === name).length;
    return votes('range') > votes('uniform') ? 'range' : 'uniform';
  }

  /** Adds the member, or replaces the one with its id. */
  put(member: ConsumerMember): void {
    const old = this.get(member.id);
    this.#byId.set(member.id, member);
    if (old?.profile !== member.profile) {
      if (old) this.#tally(old, -1);
      this.#tally(member, 1);
    }
    if (old?.assigned === member.assigned && old.revoking === member.revoking) return;
    if (old) this.#release(old);
    for (const partition of [...member.assigned, ...member.revoking]) {
      if (this.#holders.has(partition)) throw new Error(`two members of a group hold the partition ${partition}`);
      this.#holders.set(partition, member.id);
    }
  }

  delete(memberId: string): void {
    const member = this.get(memberId);
    if (!member) return;
    this.#byId.delete(memberId);
    this.#tally(member, -1);
    this.#release(member);
  }

  #release({ assigned, revoking }: ConsumerMember): void {
    for (const partition of [...assigned, ...revoking]) this.#holders.delete(partition);
  }

  #tally({ id, profile }: ConsumerMember, change: 1 | -1): void {
    const { instanceId, pattern } = profile;
    this.#profileBytes += change * profileBytes(profile);
    if (instanceId !== null && change > 0) this.#idsByInstance.set(instanceId, id);
    if (instanceId !== null && change < 0) this.#idsByInstance.delete(instanceId);
    if (pattern === '') return;
    const users = (this.#usersByPattern.get(pattern) ?? 0) + change;
    if (users === 0) this.#usersByPattern.delete(pattern);
    else this.#usersByPattern.set(pattern, users);
  }
}
