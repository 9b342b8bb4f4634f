import { ManualClock } from '../../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../../storage/test-support/recording-logger.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { ClassicGroup } from '../classic/classic-group.ts';
import { join } from '../classic/join.ts';
import { heartbeat, leave, openClassicGroup } from '../classic/liveness.ts';
import { sync } from '../classic/sync.ts';
import type {
  ClassicHost,
  ClassicSnapshot,
  JoinRequest,
  JoinResult,
  MemberProfile,
  Protocol,
  Reply,
  SyncResult,
} from '../classic/types.ts';
import { DEFAULT_GROUP_LIMITS, type GroupLimits } from '../limits.ts';

export const SESSION_MS = 10_000;
export const REBALANCE_MS = 60_000;

/** `result` is unset while the request is parked. */
export interface Call<Result> {
  result?: Result;
}

export type JoinOptions = Partial<Omit<JoinRequest, 'profile' | 'memberId'> & MemberProfile>;

export function offering(...names: string[]): Protocol[] {
  return names.map((name) => ({ name, metadata: Buffer.from(`for ${name}`) }));
}

/** One classic group on a manual clock, with a store that finishes a write only when told to. */
export class GroupHarness {
  readonly clock = new ManualClock();
  readonly writes: { snapshot: ClassicSnapshot; done: (error: ErrorCode) => void }[] = [];
  stored: ClassicSnapshot | undefined;
  /** Requests that have had no answer. */
  unanswered = 0;
  group: ClassicGroup;
  readonly #host: ClassicHost;

  constructor(initialRebalanceDelayMs = 0, limits: Partial<GroupLimits> = {}) {
    let lastId = 0;
    this.#host = {
      livenessClock: this.clock,
      logger: recordingLogger(),
      limits: { ...DEFAULT_GROUP_LIMITS, ...limits },
      initialRebalanceDelayMs,
      uniqueId: () => String(++lastId),
      store: (snapshot, done) => this.writes.push({ snapshot, done }),
    };
    this.group = openClassicGroup(this.#host);
  }

  get memberIds(): string[] {
    return this.group.roster.all().map(({ id }) => id);
  }

  /** New ids are `m-1`, `m-2` and so on, with a static member's instance id in place of the `m`. */
  join(memberId = '', options: JoinOptions = {}): Call<JoinResult> {
    const { protocolType = 'consumer', canRetryWithId = false, canSkipAssignment = true, ...overrides } = options;
    const profile = {
      instanceId: null,
      clientId: 'm',
      clientHost: '127.0.0.1',
      sessionTimeoutMs: SESSION_MS,
      rebalanceTimeoutMs: REBALANCE_MS,
      protocols: offering('range'),
      ...overrides,
    };
    const request = { memberId, protocolType, canRetryWithId, canSkipAssignment, profile };
    return this.#call((reply) => join(this.group, request, reply));
  }

  /** The leader assigns `label` followed by each member's id. */
  sync(memberId: string, label = 'share of ', generation = this.group.generation): Call<SyncResult> {
    const assignments = new Map(this.memberIds.map((id) => [id, Buffer.from(label + id)]));
    const request = { memberId, instanceId: null, generation, protocolType: null, protocolName: null, assignments };
    return this.#call((reply) => sync(this.group, request, reply));
  }

  heartbeat(memberId: string, instanceId: string | null = null): ErrorCode {
    return heartbeat(this.group, { memberId, instanceId, generation: this.group.generation });
  }

  commit(memberId: string): ErrorCode {
    return this.group.admitCommit({ memberId, instanceId: null, generation: this.group.generation });
  }

  leave(memberId: string): ErrorCode | undefined {
    return leave(this.group, [{ memberId, instanceId: null }])[0];
  }

  finishWrite(outcome: ErrorCode = ErrorCode.None): void {
    const write = this.writes.shift();
    if (write && outcome === ErrorCode.None) this.stored = write.snapshot;
    write?.done(outcome);
  }

  /** Lets time pass while the given members send heartbeats. */
  keepAlive(memberIds: string[], durationMs: number): void {
    for (let leftMs = durationMs; leftMs > 0; leftMs -= 1000) {
      for (const id of memberIds) this.heartbeat(id);
      this.clock.advance(Math.min(1000, leftMs));
    }
  }

  /** Takes an empty group to a generation that awaits its assignments. The first member leads. */
  gather(first: JoinOptions = {}, ...others: JoinOptions[]): void {
    const leaderId = this.join('', first).result?.memberId;
    for (const options of others) this.join('', options);
    if (others.length > 0) this.join(leaderId, first);
  }

  /** Takes an empty group to a stable generation. */
  form(...members: JoinOptions[]): void {
    this.gather(...members);
    for (const id of this.memberIds) this.sync(id);
    this.finishWrite();
  }

  /** Writes under way are lost. */
  restart(): void {
    this.group.close(ErrorCode.NotCoordinator);
    this.writes.length = 0;
    this.group = openClassicGroup(this.#host, this.stored);
  }

  #call<Result>(send: (reply: Reply<Result>) => void): Call<Result> {
    const call: Call<Result> = {};
    this.unanswered++;
    send((result) => {
      if (call.result) throw new Error('a request was answered twice');
      this.unanswered--;
      call.result = result;
    });
    return call;
  }
}
