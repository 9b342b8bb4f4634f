import type { Timer } from '../../../../storage/clock.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { ConsumerChanges, ConsumerHost } from './types.ts';

const RETRY_DELAY_MS = 1000;

type Waiter = (error: ErrorCode) => void;

interface Batch {
  readonly memberIds: Set<string>;
  readonly waiters: Waiter[];
}

/**
 * Stores a group's changes, one write at a time, each with all that has changed since the last one that succeeded. So
 * the stored state is always one that the group was in, and no partition has two holders after a restart.
 */
export class Saver {
  readonly #host: ConsumerHost;
  readonly #changesOf: (memberIds: readonly string[]) => ConsumerChanges;
  #next: Batch | undefined;
  #writing: Batch | undefined;
  #retry: Timer | undefined;

  constructor(host: ConsumerHost, changesOf: (memberIds: readonly string[]) => ConsumerChanges) {
    this.#host = host;
    this.#changesOf = changesOf;
  }

  /** The members whose records may be out of date. */
  get unsavedIds(): string[] {
    return [...(this.#writing?.memberIds ?? []), ...(this.#next?.memberIds ?? [])];
  }

  /** Notes a change to the group's epochs, and to a member if one is given. */
  touch(memberId?: string): void {
    this.#next ??= { memberIds: new Set(), waiters: [] };
    if (memberId !== undefined) this.#next.memberIds.add(memberId);
  }

  /** Calls back once every change so far is durable, which may be at once. */
  save(done?: Waiter): void {
    const batch = this.#next ?? this.#writing;
    if (!batch) done?.(ErrorCode.None);
    else if (done) batch.waiters.push(done);
    this.#writeNext();
  }

  close(error: ErrorCode): void {
    const waiters = [...(this.#writing?.waiters ?? []), ...(this.#next?.waiters ?? [])];
    this.#retry?.cancel();
    this.#next = undefined;
    this.#writing = undefined;
    for (const waiter of waiters) waiter(error);
  }

  #writeNext(): void {
    const batch = this.#next;
    if (!batch || this.#writing) return;
    this.#retry?.cancel();
    this.#next = undefined;
    this.#writing = batch;
    this.#host.store(this.#changesOf([...batch.memberIds]), (error) => {
      if (this.#writing === batch) this.#finish(batch, error);
    });
  }

  #finish(batch: Batch, error: ErrorCode): void {
    this.#writing = undefined;
    const hasMore = this.#next !== undefined;
    if (error !== ErrorCode.None) {
      this.touch();
      for (const memberId of batch.memberIds) this.touch(memberId);
      this.#retry = this.#host.livenessClock.setTimer(RETRY_DELAY_MS, () => this.#writeNext());
    }
    if (hasMore) this.#writeNext();
    for (const waiter of batch.waiters) waiter(error);
  }
}
