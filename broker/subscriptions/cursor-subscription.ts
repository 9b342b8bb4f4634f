import type { Backlog } from './backlog.ts';
import type { ConsumerPicker } from './consumer-picker.ts';
import type { Consumer, Delivery, Subscription } from './subscription.ts';

/** Other work gets a turn after this many. */
const MAX_DELIVERIES_PER_TURN = 2048;

interface Taker {
  readonly resolve: (delivery: Delivery | undefined) => void;
  readonly reject: (error: unknown) => void;
}

/** Hands one backlog's records to the consumers that a picker names. */
export class CursorSubscription implements Subscription {
  readonly #backlog: Backlog;
  readonly #picker: ConsumerPicker;
  readonly #takers: Taker[] = [];
  #isScheduled = false;
  #isWaiting = false;

  constructor(backlog: Backlog, picker: ConsumerPicker) {
    this.#backlog = backlog;
    this.#picker = picker;
    backlog.watch(() => this.dispatch());
  }

  get readyCount(): number {
    return this.#backlog.readyCount;
  }

  get unacknowledgedCount(): number {
    return this.#backlog.unacknowledgedCount;
  }

  get consumerCount(): number {
    return this.#picker.size;
  }

  addConsumer(consumer: Consumer): void {
    this.#picker.add(consumer);
    this.dispatch();
  }

  removeConsumer(consumer: Consumer): void {
    this.#picker.remove(consumer);
    if (this.#picker.size === 0) this.#backlog.dropReadAhead();
  }

  dispatch(): void {
    if (this.#isScheduled || this.#picker.size === 0) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      this.#deliverReady();
    });
  }

  take(): Promise<Delivery | undefined> {
    return new Promise((resolve, reject) => {
      this.#takers.push({ resolve, reject });
      this.#deliverReady();
    });
  }

  acknowledge(offset: number): void {
    this.#backlog.acknowledge(offset);
  }

  release(offset: number): void {
    this.#backlog.release(offset);
  }

  purge(): Promise<number> {
    return this.#backlog.purge();
  }

  flush(): Promise<void> {
    return this.#backlog.flush();
  }

  #deliverReady(): void {
    for (let left = MAX_DELIVERIES_PER_TURN; !this.#isWaiting && !this.#finishIfDrained(); left--) {
      const taker = this.#takers[0];
      const consumer = taker ? undefined : this.#picker.peek();
      if (!taker && !consumer) return;
      if (left <= 0 && consumer) {
        this.dispatch();
        return;
      }
      const record = this.#backlog.head();
      if (record instanceof Promise) this.#waitFor(record);
      if (record instanceof Promise || !record) continue;
      this.#backlog.claim(record.offset);
      const earlierDeliveries = this.#backlog.recordDelivery(record.offset);
      if (consumer) {
        this.#picker.advance();
        consumer.deliver(record, earlierDeliveries);
      } else {
        this.#takers.shift()?.resolve({ record, earlierDeliveries });
      }
    }
  }

  #finishIfDrained(): boolean {
    if (this.readyCount > 0) return false;
    this.#backlog.dropReadAhead();
    while (this.#takers.length > 0) this.#takers.shift()?.resolve(undefined);
    return true;
  }

  #waitFor(work: Promise<void>): void {
    this.#isWaiting = true;
    const resume = (): void => {
      this.#isWaiting = false;
      this.#deliverReady();
    };
    work.then(resume, (error: Error) => {
      for (const taker of this.#takers.splice(0)) taker.reject(error);
      for (const consumer of this.#picker.drain()) consumer.fail(error);
      resume();
    });
  }
}
