import type { Test } from 'tap';
import { eventually } from '../../support/eventually.ts';
import { Code } from './error-codes.ts';
import type { KafkaFixture } from './fixture.ts';
import { only, type Replies, type Wire } from './wire.ts';

/** A member of a classic group that takes one step of the protocol at a time, on a connection of its own. */
export class Member {
  memberId = '';
  generationId = -1;
  readonly wire: Wire;
  readonly #settings: object;

  /** `settings` are JoinGroup fields, such as `groupId`, `groupInstanceId` and the timeouts. */
  constructor(wire: Wire, settings: object) {
    this.wire = wire;
    this.#settings = {
      sessionTimeout: 30_000,
      rebalanceTimeout: 30_000,
      protocolType: 'compat',
      groupProtocols: [{ name: 'plain', metadata: Buffer.from('metadata') }],
      ...settings,
    };
  }

  /** Joins, asking again with the id that the broker hands out if it demands that. */
  async join(): Promise<Replies['joinGroup']> {
    const reply = await this.joinOnce();
    return reply.errorCode === Code.MemberIdRequired ? this.joinOnce() : reply;
  }

  async joinOnce(version?: number): Promise<Replies['joinGroup']> {
    const reply = await this.wire.call('joinGroup', this.#fields(), version);
    if (reply.errorCode === Code.None || reply.errorCode === Code.MemberIdRequired) this.memberId = reply.memberId;
    if (reply.errorCode === Code.None) this.generationId = reply.generationId;
    return reply;
  }

  async sync(assignments: [Member, string][] = [], overrides = {}): Promise<{ errorCode: number; assignment: string }> {
    const groupAssignment = assignments.map(([{ memberId }, text]) => ({
      memberId,
      memberAssignment: Buffer.from(text),
    }));
    const reply = await this.wire.call('syncGroup', this.#fields({ groupAssignment, ...overrides }));
    return { errorCode: reply.errorCode, assignment: String(reply.memberAssignment) };
  }

  async heartbeat(overrides = {}): Promise<number> {
    return (await this.wire.call('heartbeat', this.#fields(overrides))).errorCode;
  }

  async commit(topic: string, offset: number, overrides = {}): Promise<number> {
    const topics = [{ topic, partitions: [{ partition: 0, offset }] }];
    const reply = await this.wire.call('offsetCommit', this.#fields({ topics, ...overrides }));
    return only(only(reply.responses).partitions).errorCode;
  }

  async leave(overrides = {}): Promise<number> {
    const reply = await this.wire.call('leaveGroup', this.#fields({ members: [this.#fields(overrides)] }));
    return reply.errorCode || only(reply.members).errorCode;
  }

  async untilRebalancing(): Promise<void> {
    await eventually(async () => (await this.heartbeat()) === Code.RebalanceInProgress, 'a rebalance', {
      intervalMs: 25,
    });
  }

  #fields(overrides = {}): object {
    const { memberId, generationId } = this;
    return { ...this.#settings, memberId, generationId, groupGenerationId: generationId, ...overrides };
  }
}

/** Returns a maker of members for one new group. */
export async function newGroup(t: Test, kafka: KafkaFixture): Promise<(settings?: object) => Promise<Member>> {
  const groupId = await kafka.groupId();
  return async (settings) => new Member(await kafka.wire(t), { groupId, ...settings });
}

/** Makes `member` the whole of a stable group. */
export async function settleAlone(member: Member): Promise<Member> {
  await member.join();
  assertSynced(await member.sync([[member, 'all']]));
  return member;
}

/** Adds `follower` to the stable group of `leader`. */
export async function settleWith(leader: Member, follower: Member): Promise<Member> {
  const joining = follower.join();
  await leader.untilRebalancing();
  await Promise.all([leader.join(), joining]);
  assertSynced(
    await leader.sync([
      [leader, 'first half'],
      [follower, 'second half'],
    ]),
  );
  assertSynced(await follower.sync());
  return follower;
}

function assertSynced({ errorCode }: { errorCode: number }): void {
  if (errorCode !== Code.None) throw new Error(`SyncGroup failed with error ${errorCode}`);
}
