import type { Cursor } from '../../storage/cursor/cursor.ts';
import { RangeSet } from '../../storage/cursor/range-set.ts';
import { isStorageError } from '../../storage/errors.ts';
import type { Log } from '../../storage/log/log.ts';
import type { StoredRecord } from '../../storage/records/record.ts';
import type { ConsumerPicker } from './consumer-picker.ts';
import { RecordWindow } from './record-window.ts';
import type { Consumer, Delivery, Subscription } from './subscription.ts';

/** With one batch more, these are all the message bytes that a subscription holds. */
const READ_AHEAD_BYTES = 256 * 1024;
const REDELIVERY_READ_AHEAD_BYTES = 64 * 1024;
/** Other work gets a turn after this many. */
const MAX_DELIVERIES_PER_TURN = 2048;

interface Taker {
  readonly resolve: (delivery: Delivery | undefined) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * Every offset of the log is in one of three states: acknowledged (in the cursor), unacknowledged (handed out) or
 * ready. The ready ones are those that were released, and those from `#nextFresh` on that the cursor does not hold.
 */
export class CursorSubscription implements Subscription {
  readonly #log: Log;
  readonly #cursor: Cursor;
  readonly #picker: ConsumerPicker;
  readonly #onAcknowledged: () => void;
  readonly #unacknowledged = new Set<number>();
  readonly #released = new RangeSet();
  readonly #freshWindow: RecordWindow;
  readonly #releasedWindow: RecordWindow;
  readonly #takers: Taker[] = [];
  readonly #unwatch: () => void;
  #nextFresh = 0;
  #isScheduled = false;
  #isWaiting = false;
  #closed = false;

  constructor(log: Log, cursor: Cursor, picker: ConsumerPicker, onAcknowledged: () => void) {
    this.#log = log;
    this.#cursor = cursor;
    this.#picker = picker;
    this.#onAcknowledged = onAcknowledged;
    this.#freshWindow = new RecordWindow(log, READ_AHEAD_BYTES);
    this.#releasedWindow = new RecordWindow(log, REDELIVERY_READ_AHEAD_BYTES);
    this.#unwatch = log.watch(() => this.dispatch());
  }

  get readyCount(): number {
    return this.#closed ? 0 : this.#log.endOffset - this.#cursor.acknowledgedCount - this.#unacknowledged.size;
  }

  get unacknowledgedCount(): number {
    return this.#unacknowledged.size;
  }

  get consumerCount(): number {
    return this.#picker.size;
  }

  addConsumer(consumer: Consumer): void {
    if (this.#closed) return;
    this.#picker.add(consumer);
    this.dispatch();
  }

  removeConsumer(consumer: Consumer): void {
    this.#picker.remove(consumer);
    if (this.#picker.size === 0) this.#clearWindows();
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
    if (this.#unacknowledged.delete(offset)) this.#settle(offset, offset + 1);
  }

  release(offset: number): void {
    if (!this.#unacknowledged.delete(offset)) return;
    this.#released.add(offset, offset + 1);
    this.dispatch();
  }

  async purge(): Promise<number> {
    const count = this.readyCount;
    if (count === 0) return 0;
    for (const [start, end] of this.#released.ranges()) this.#settle(start, end);
    this.#released.clear();
    this.#settle(this.#nextFresh, this.#log.endOffset);
    this.#clearWindows();
    await this.flush();
    return count;
  }

  async flush(): Promise<void> {
    if (!this.#closed) await this.#cursor.save();
  }

  /** From here the subscription does nothing. */
  close(): void {
    this.#closed = true;
    this.#unwatch();
    this.#picker.drain();
    this.#unacknowledged.clear();
    this.#finishIfDrained();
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
      const record = this.#claimNext();
      if (!record) continue;
      const earlierDeliveries = this.#cursor.recordDelivery(record.offset);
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
    this.#clearWindows();
    while (this.#takers.length > 0) this.#takers.shift()?.resolve(undefined);
    return true;
  }

  /** Makes the lowest ready record unacknowledged. Nothing if it skipped a gap instead, or has begun to wait. */
  #claimNext(): StoredRecord | undefined {
    const released = this.#released.first;
    const offset = released ?? this.#cursor.nextUnacknowledged(this.#nextFresh);
    const window = released === undefined ? this.#freshWindow : this.#releasedWindow;
    const found = window.find(offset);
    if (typeof found === 'number') {
      this.#skipGap(offset, released === undefined ? found : offset + 1);
      return undefined;
    }
    const wait = found ? this.#cursor.beforeDelivering(offset) : window.load(offset);
    if (wait) {
      this.#waitFor(wait);
      return undefined;
    }
    if (released === undefined) this.#nextFresh = offset + 1;
    else this.#released.delete(offset, offset + 1);
    this.#unacknowledged.add(offset);
    return found;
  }

  #skipGap(start: number, end: number): void {
    this.#released.delete(start, end);
    this.#settle(start, end);
  }

  #settle(start: number, end: number): void {
    this.#cursor.acknowledge(start, end);
    this.#onAcknowledged();
  }

  #waitFor(work: Promise<void>): void {
    this.#isWaiting = true;
    const resume = (): void => {
      this.#isWaiting = false;
      this.#deliverReady();
    };
    work.then(resume, (error: Error) => {
      // Out of range means that the start of the log moved past the read, which the next look sees as a gap.
      if (!isStorageError(error, 'OFFSET_OUT_OF_RANGE')) {
        for (const taker of this.#takers.splice(0)) taker.reject(error);
        for (const consumer of this.#picker.drain()) consumer.fail(error);
      }
      resume();
    });
  }

  #clearWindows(): void {
    this.#freshWindow.clear();
    this.#releasedWindow.clear();
  }
}
