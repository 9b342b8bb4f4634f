import type { Clock } from '../../../storage/clock.ts';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import { StorageError, type StorageErrorCode } from '../../../storage/errors.ts';
import type { AppendResult } from '../../../storage/log/log.ts';
import type { InFlightMeter } from '../../../storage/log/log-services.ts';
import { BacklogLimitError } from '../../topics/reached-log.ts';
import type { Append, AppendOutcome } from './methods.ts';
import { PATIENCE_MS } from './owner-calls.ts';

/** A call has at least one batch, whatever its size. */
const MAX_BYTES_PER_CALL = 4 * 1024 * 1024;
const MAX_APPENDS_PER_CALL = 4096;
const NOTHING_WRITTEN: ReadonlySet<StorageErrorCode> = new Set(['NOT_OWNER', 'UNAVAILABLE', 'CLOSED']);

interface Waiting {
  readonly append: Append;
  readonly deadlineMs: number;
  readonly answer: Deferred<AppendResult>;
}

export interface AppendQueueOptions {
  readonly inFlight: InFlightMeter;
  readonly clock: Clock;
  send(appends: readonly Append[], timeoutMs: number): Promise<AppendOutcome[] | 'over-limit'>;
  pause(): Promise<void>;
}

const isUnwritten = (outcome: AppendOutcome): boolean => 'code' in outcome && NOTHING_WRITTEN.has(outcome.code);

/**
 * The appends to one followed log. One call is under way at a time, with all that waited for it, so that no change of owner
 * can reorder them. What waits is counted as in flight, which stops producers long before it outgrows the budget.
 */
export class AppendQueue {
  readonly #options: AppendQueueOptions;
  readonly #waiting: Waiting[] = [];

  constructor(options: AppendQueueOptions) {
    this.#options = options;
  }

  add(append: Append): Promise<AppendResult> {
    const { inFlight, clock } = this.#options;
    const answer = deferred<AppendResult>();
    inFlight.reserve(append.batch.length);
    if (this.#waiting.push({ append, deadlineMs: clock.nowMs() + PATIENCE_MS, answer }) === 1) void this.#sendNext();
    return answer.promise;
  }

  async #sendNext(): Promise<void> {
    const { inFlight } = this.#options;
    const sent = this.#nextCall();
    const answeredCount = await this.#send(sent).catch((error: unknown) => {
      for (const { answer } of sent) answer.reject(error);
      return sent.length;
    });
    for (const { append } of this.#waiting.splice(0, answeredCount)) inFlight.release(append.batch.length);
    if (this.#waiting.length > 0) void this.#sendNext();
  }

  #nextCall(): Waiting[] {
    let bytes = 0;
    const isBeyond = ({ append }: Waiting, index: number): boolean => {
      bytes += append.batch.length;
      return index === MAX_APPENDS_PER_CALL || (index > 0 && bytes > MAX_BYTES_PER_CALL);
    };
    const end = this.#waiting.findIndex(isBeyond);
    return this.#waiting.slice(0, end < 0 ? undefined : end);
  }

  /** Resolves to how many it has answered. The others are to be sent again. */
  async #send(sent: readonly Waiting[]): Promise<number> {
    const { clock, send, pause } = this.#options;
    // The youngest's, so that none fails early. Those that waited behind a failed call have had their time.
    const { deadlineMs } = sent.at(-1) as Waiting;
    const outcomes = await send(
      sent.map(({ append }) => append),
      Math.max(deadlineMs - clock.nowMs(), 1),
    );
    if (outcomes === 'over-limit') throw new BacklogLimitError('a subscription has reached the backlog limit');
    // One that a later one has overtaken cannot be sent again in its place.
    let answeredCount = outcomes.findLastIndex((outcome) => !isUnwritten(outcome)) + 1;
    while ((sent[answeredCount]?.deadlineMs ?? Number.POSITIVE_INFINITY) <= clock.nowMs()) answeredCount++;
    for (const [index, outcome] of outcomes.slice(0, answeredCount).entries()) {
      const { answer } = sent[index] as Waiting;
      if ('stored' in outcome) answer.resolve(outcome.stored);
      else answer.reject(new StorageError(outcome.code, outcome.message));
    }
    if (answeredCount < sent.length) await pause();
    return answeredCount;
  }
}
