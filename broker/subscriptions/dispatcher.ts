import { type Deferred, deferred } from '../../storage/deferred.ts';
import type { ConsumerPicker } from './consumer-picker.ts';
import { ASK_AGAIN, type Consumer, type Supply } from './subscription.ts';

/** Other work gets a turn after this many. */
const MAX_STEPS_PER_TURN = 2048;

/** Hands a supply's items to the consumers that a picker names. Who holds which item is for the protocol to remember. */
export class Dispatcher<Item> {
  readonly #supply: Supply<Item>;
  readonly #picker: ConsumerPicker<Consumer<Item>>;
  readonly #takers: Deferred<Item | undefined>[] = [];
  #caughtUp: Deferred<void> | undefined;
  #stepsToCatchUp = 0;
  #isScheduled = false;
  #isWaiting = false;
  #isStopped = false;

  constructor(supply: Supply<Item>, picker: ConsumerPicker<Consumer<Item>>) {
    this.#supply = supply;
    this.#picker = picker;
  }

  /** Looks for work, on a later turn of the event loop. Cheap to call often. */
  dispatch(): void {
    if (this.#picker.size > 0 || this.#supply.needsUpkeep) this.#schedule();
  }

  /** Takes one item without a consumer, or nothing if none is ready. */
  take(): Promise<Item | undefined> {
    const taker = deferred<Item | undefined>();
    this.#takers.push(taker);
    this.#run();
    return taker.promise;
  }

  /** Resolves when no work is left for now, or after a turn's worth of it: a long backlog could take minutes. */
  catchUp(): Promise<void> {
    this.#caughtUp ??= deferred();
    this.#stepsToCatchUp = MAX_STEPS_PER_TURN;
    const { promise } = this.#caughtUp;
    this.#run();
    return promise;
  }

  /** From here the supply is left alone. */
  stop(): void {
    this.#isStopped = true;
    this.#rest();
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      this.#run();
    });
  }

  #run(): void {
    try {
      if (this.#isStopped) this.#rest();
      else if (!this.#isWaiting && this.#work()) this.#schedule();
    } catch (error) {
      this.#fail(error as Error);
    }
  }

  /** Returns whether work is left for another turn. */
  #work(): boolean {
    for (let left = MAX_STEPS_PER_TURN; left > 0; left--) {
      if (this.#caughtUp && --this.#stepsToCatchUp < 0) this.#endCatchUp();
      const hasTaker = this.#takers.length > 0;
      const consumer = hasTaker || this.#supply.readyCount === 0 ? undefined : this.#picker.peek();
      const next = this.#supply.next(hasTaker ? 'taker' : consumer ? 'consumer' : 'nobody');
      if (next === ASK_AGAIN) continue;
      if (next === undefined) {
        this.#rest();
        return false;
      }
      if (next instanceof Promise) {
        this.#waitFor(next);
        return false;
      }
      if (consumer) {
        this.#picker.advance();
        consumer.deliver(next);
        const moreCount = this.#picker.size === 1 && !this.#caughtUp ? (consumer.takeMore?.(left - 1) ?? 0) : 0;
        left -= moreCount;
      } else {
        this.#takers.shift()?.resolve(next);
      }
    }
    return true;
  }

  #rest(): void {
    while (this.#takers.length > 0) this.#takers.shift()?.resolve(undefined);
    this.#endCatchUp();
  }

  #endCatchUp(): void {
    this.#caughtUp?.resolve();
    this.#caughtUp = undefined;
  }

  #waitFor(work: Promise<void>): void {
    this.#isWaiting = true;
    work.then(
      () => {
        this.#isWaiting = false;
        this.#run();
      },
      (error: Error) => {
        this.#isWaiting = false;
        if (!this.#isStopped) this.#fail(error);
      },
    );
  }

  #fail(error: Error): void {
    for (const taker of this.#takers.splice(0)) taker.reject(error);
    for (const consumer of this.#picker.drain()) consumer.fail(error);
    this.#supply.onFailure(error);
    this.#rest();
  }
}
