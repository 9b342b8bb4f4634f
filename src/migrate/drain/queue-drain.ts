import { CommandFailure } from '../../cli/command-line.ts';
import { ApiRefusal, type ManagementApi } from '../management-api.ts';
import type { ListedQueue } from './listings.ts';
import { Mover, type MoverOptions } from './mover.ts';
import type { SourceCount, SourceFlags } from './source.ts';
import { TargetQueue } from './target-queue.ts';

/** Those that concern one queue. Any other ends the drain. */
const QUEUE_STATUSES = [400, 404, 409];
/** Below this, a few interrupted drains are enough for the source to drop all that they held. */
const MIN_DELIVERY_LIMIT = 5;
export const LEFT_AS_ASKED = 'it is left at the source, as asked';

export interface DrainContext extends MoverOptions {
  readonly target: ManagementApi;
  readonly targetVhost: string;
  readonly allowConsumers: boolean;
  readonly allowVolatile: boolean;
  readonly allowLowLimit: boolean;
  readonly isDryRun: boolean;
}

/** `waiting + arrived = moved + recognised + gone + left`, where `arrived` and `gone` are net of each other. */
export interface QueueReport {
  readonly queue: string;
  readonly status: 'drained' | 'ready' | 'skipped' | 'failed';
  readonly waiting: number;
  readonly arrived: number;
  readonly moved: number;
  readonly recognised: number;
  readonly gone: number;
  readonly left: number;
  /** What the target queue holds now. Null if it was not looked at. */
  readonly target: number | null;
  readonly reasons: readonly string[];
}

interface Candidate {
  readonly name: string;
  /** The operator asked for this one, so passing over it is a failure. */
  readonly isNamed: boolean;
  readonly isLeftOut: boolean;
}

/** One queue's part in a drain: whether it can be moved, and whether its counts add up. */
export class QueueDrain {
  readonly #candidate: Candidate;
  readonly #context: DrainContext;
  #waiting: number | undefined;
  /** What the source had at the last count, plus what had been taken by then. */
  #seen = 0;
  #flags: SourceFlags | undefined;
  #target: TargetQueue | undefined;
  #mover: Mover | undefined;
  #isStream = false;
  /** Only if the listing is the source's own. */
  #listed: ListedQueue | undefined;
  #skip: string | undefined;
  /** Whether passing over it is a failure. */
  #isMissed = false;
  /** Found before anything is read, so it is looked at again in each round. */
  #obstacle: string | undefined;
  /** Final, since each attempt would count against a quorum queue's delivery limit. */
  #failure: string | undefined;

  constructor(candidate: Candidate, context: DrainContext) {
    this.#candidate = candidate;
    this.#context = context;
  }

  get name(): string {
    return this.#candidate.name;
  }

  /** Why it is not being moved, if it should be. */
  get blocker(): string | undefined {
    return this.#failure ?? this.#obstacle ?? (this.#isMissed ? this.#skip : undefined);
  }

  get taken(): number {
    return this.#mover?.taken ?? 0;
  }

  get left(): number {
    return Math.max(0, this.#seen - this.taken);
  }

  /** By other clients, or on their way to a dead-letter exchange, as last listed. They can come back to the queue. */
  get held(): number {
    const { messages = 0, messages_ready: ready = messages } = this.#listed ?? {};
    return this.#skip || this.blocker ? 0 : Math.max(0, messages - ready);
  }

  noteListing(listed: ListedQueue | undefined, isOfSource: boolean): void {
    this.#isStream = listed?.type === 'stream';
    if (isOfSource) this.#listed = listed;
  }

  /** Moves what the source has now or, with `isCountOnly`, only looks. */
  async round(isCountOnly = false): Promise<void> {
    const { source } = this.#context;
    try {
      const count = await this.#count();
      if (this.#failure) return;
      this.#obstacle = count && (await this.#findObstacle(count));
      if (!isCountOnly && !this.#obstacle && count?.ready) await this.#mover?.move(count.ready);
    } catch (error) {
      const isOwn = error instanceof ApiRefusal && QUEUE_STATUSES.includes(error.status);
      this.#failure ??= (source.failure ?? (error as Error)).message;
      if (source.failure || (error instanceof CommandFailure && !isOwn)) throw source.failure ?? error;
    }
  }

  report(): QueueReport {
    const { moved = 0, recognised = 0 } = this.#mover ?? {};
    const [waiting, left] = [this.#waiting ?? 0, this.left];
    const change = this.taken + left - waiting;
    const counts = { waiting, arrived: Math.max(0, change), moved, recognised, gone: Math.max(0, -change), left };
    const problems = this.#problems(counts.gone);
    const fine = this.#skip ? 'skipped' : left > 0 ? 'ready' : 'drained';
    return {
      queue: this.name,
      status: problems.length > 0 ? 'failed' : fine,
      ...counts,
      target: this.#target?.state.messages ?? null,
      reasons: problems.length > 0 ? problems : this.#remarks(counts),
    };
  }

  async #count(): Promise<SourceCount | undefined> {
    const { name, isNamed, isLeftOut } = this.#candidate;
    const found = isLeftOut ? 'leftOut' : await this.#context.source.count(name);
    // RabbitMQ's count of a stream is seconds old, so even 0 proves nothing.
    const count = this.#isStream && typeof found !== 'string' ? 'stream' : found;
    this.#isMissed = count === 'stream' || (isNamed && !isLeftOut);
    const reasons = {
      leftOut: LEFT_AS_ASKED,
      stream: 'it is a stream, and is not copied; once its readers have finished at the source, add --leave',
      exclusive: 'it is exclusive to a connection, and ends with that',
      missing: 'the source has no such queue',
    };
    const isCounted = typeof count !== 'string';
    this.#skip = isCounted ? undefined : reasons[count];
    this.#waiting ??= isCounted ? count.ready : undefined;
    this.#seen = this.taken + (isCounted ? count.ready : 0);
    return isCounted ? count : undefined;
  }

  async #findObstacle({ ready, consumers }: SourceCount): Promise<string | undefined> {
    const { source, target: api, targetVhost, allowConsumers, allowVolatile, allowLowLimit } = this.#context;
    const { name } = this.#candidate;
    await this.#target?.refresh();
    if (consumers > 0 && !allowConsumers) {
      return `it has ${consumers} consumer(s) at the source; stop them, or add --allow-consumers and give up order`;
    }
    if (ready === 0) return undefined;
    this.#target ??= await TargetQueue.find(api, targetVhost, name);
    const target = this.#target;
    if (!target) return 'the target has no such queue; declare it, or import the definitions';
    const { type, survivesRestart, room, consumers: readers } = target.state;
    if (type === 'stream') return 'the target queue is a stream';
    this.#flags ??= await source.flagsOf(name);
    if (!survivesRestart && this.#flags.durable !== false && !allowVolatile) {
      return 'the target queue would not survive a restart; make it durable, or add --allow-volatile';
    }
    if (room !== null && room < ready && readers === 0) {
      return `the target queue has room for ${room} and no consumer; start one, or raise its limit`;
    }
    const limit = this.#deliveryLimit;
    if (limit !== undefined && limit < MIN_DELIVERY_LIMIT && !allowLowLimit) {
      const risk = `its delivery limit is ${limit}, so the source may drop what an interrupted drain gives back`;
      return `${risk}; raise it to ${MIN_DELIVERY_LIMIT}, or add --allow-low-limit`;
    }
    this.#mover ??= new Mover(name, target, this.#flags.autoDelete === false, this.#context);
    return undefined;
  }

  /** The target's was imported from the source, and stands in where that does not say. */
  get #deliveryLimit(): number | undefined {
    const limit = this.#listed?.delivery_limit ?? this.#target?.state.deliveryLimit;
    return typeof limit === 'number' ? limit : undefined;
  }

  get #limitRemarks(): string[] {
    const limit = this.#deliveryLimit;
    return limit === undefined ? [] : [`a drain that fails or is killed counts towards its delivery limit of ${limit}`];
  }

  get #mayExpire(): boolean {
    return this.#target?.state.hasTtl === true || this.#mover?.hasSeenExpiration === true;
  }

  #problems(gone: number): string[] {
    const { isDryRun, allowConsumers } = this.#context;
    const { blocker, held } = this;
    if (this.#failure) return [this.#failure, ...this.#limitRemarks];
    if (blocker || isDryRun) return blocker ? [blocker] : [];
    const isExplained = this.#mayExpire || allowConsumers;
    return [
      ...(this.left > 0 ? [`${this.left} are left at the source; stop its publishers, and run the drain again`] : []),
      ...(held > 0 ? [`${held} are unacknowledged at the source; close the clients that hold them`] : []),
      ...(gone > 0 && !isExplained ? [`${gone} left the source some other way, and are not in the target`] : []),
      ...this.#targetProblems(),
    ];
  }

  #targetProblems(): string[] {
    if (!this.#target || !this.#mover) return [];
    const [{ first, state }, { moved }] = [this.#target, this.#mover];
    const stored = state.transferred - first.transferred;
    if (stored !== moved) return [`the target counts ${stored} as stored; it was reopened, or another drain ran`];
    const wasRead = first.consumers > 0 || state.deliveries !== first.deliveries;
    const missing = first.messages + moved - state.messages;
    return missing > 0 && !wasRead && !this.#mayExpire ? [`the target holds ${missing} fewer than it was given`] : [];
  }

  #remarks({ arrived, gone }: Pick<QueueReport, 'arrived' | 'gone'>): string[] {
    const { recognised = 0, perhapsRepeated = 0 } = this.#mover ?? {};
    return [
      this.#skip,
      recognised > 0 && `${recognised} had been stored by an earlier drain`,
      perhapsRepeated > 0 && `up to ${perhapsRepeated} may have been stored by an earlier drain too`,
      arrived > 0 && `${arrived} arrived meanwhile`,
      gone > 0 && `${gone} ${this.#mayExpire ? 'expired' : 'were consumed'} at the source meanwhile`,
      ...(this.#context.isDryRun && this.left > 0 ? this.#limitRemarks : []),
    ].filter((remark) => typeof remark === 'string');
  }
}
