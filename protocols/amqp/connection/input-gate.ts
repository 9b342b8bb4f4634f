import type { Alarms } from '../../../broker/alarms.ts';
import type { Arrival } from '../../../broker/arrival-budget.ts';
import type { Backpressure } from '../../../broker/memory-budget.ts';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import { MAX_HELD_INPUT_BYTES } from '../limits.ts';

export interface GateListener {
  onOpened(): void;
  /** The reason is undefined once the connection is no longer blocked. */
  onBlocked(reason: string | undefined): void;
}

/** Counts what one connection's input holds in memory, and says when to stop reading it. */
export class InputGate {
  /** Claimed by content headers whose bodies have not all arrived. */
  incompleteBodyBytes = 0;
  /** Held by the channels' transactions. */
  uncommittedBytes = 0;
  readonly #backpressure: Backpressure;
  readonly #alarms: Alarms;
  readonly #arrival: Arrival;
  readonly #listener: GateListener;
  #arrivedBodyBytes = 0;
  #heldBytes = 0;
  #holdsTooMuch = false;
  #stopWaitingForStore: (() => void) | undefined;
  #stopWatchingAlarms: (() => void) | undefined;
  #isBlocked = false;
  #isDisposed = false;
  #disposal: Deferred<void> | undefined;

  constructor(backpressure: Backpressure, alarms: Alarms, arrival: Arrival, listener: GateListener) {
    this.#backpressure = backpressure;
    this.#alarms = alarms;
    this.#arrival = arrival;
    this.#listener = listener;
  }

  get isOpen(): boolean {
    return !this.#holdsTooMuch && !this.#stopWaitingForStore && !this.#isBlocked;
  }

  /** Whether an alarm holds the connection back. */
  get isBlocked(): boolean {
    return this.#isBlocked;
  }

  /** Counts part of a body against the budget of all connections, or with a negative number takes a whole one off. */
  noteArrived(bytes: number): void {
    this.#arrivedBodyBytes += bytes;
    if (!this.#isDisposed) this.#arrival.hold(this.#arrivedBodyBytes);
  }

  /** Only for memory that is released without further input. */
  hold(bytes: number): void {
    this.#heldBytes += bytes;
    if (this.#heldBytes >= MAX_HELD_INPUT_BYTES) this.#holdsTooMuch = true;
  }

  release(bytes: number): void {
    this.#heldBytes -= bytes;
    if (!this.#holdsTooMuch || this.#heldBytes > MAX_HELD_INPUT_BYTES / 2) return;
    this.#holdsTooMuch = false;
    this.#listener.onOpened();
  }

  /** Whether `onPublishStarted` would do nothing. */
  get admitsPublish(): boolean {
    return this.#stopWatchingAlarms !== undefined && this.#alarms.raised.size === 0;
  }

  /** Called before a message's content is read, so that an alarm blocks no connection that does not publish. */
  onPublishStarted(): void {
    if (this.#isDisposed) return;
    this.#stopWatchingAlarms ??= this.#alarms.onChange(() => this.#onAlarmsChanged());
    if (this.#alarms.raised.size > 0) this.#setBlocked(true);
  }

  /** Called after a publish, so that a full store never pauses a connection that only consumes. */
  yieldToStore(bytes: number): void {
    this.#alarms.noteIncoming(bytes);
    if (this.#stopWaitingForStore || this.#isDisposed || !this.#backpressure.isFull) return;
    this.#stopWaitingForStore = this.#backpressure.whenRoom(() => {
      this.#stopWaitingForStore = undefined;
      this.#listener.onOpened();
    });
  }

  /** Stops reading until `end`, or until the connection closes. With a reason, the client is told that it is blocked. */
  async pause(end: Promise<void>, reason?: string): Promise<void> {
    if (this.#isDisposed) return;
    this.#disposal ??= deferred();
    this.hold(MAX_HELD_INPUT_BYTES);
    if (reason !== undefined) this.#setBlocked(true, reason);
    await Promise.race([end, this.#disposal.promise]);
    if (reason !== undefined && this.#alarms.raised.size === 0) this.#setBlocked(false);
    this.release(MAX_HELD_INPUT_BYTES);
  }

  /** For a connection that takes no more commands, and has only its closing handshake left to read. */
  dispose(): void {
    this.#isDisposed = true;
    this.#disposal?.resolve();
    this.#arrival.hold(0);
    this.#isBlocked = false;
    this.#stopWatchingAlarms?.();
    this.#stopWaitingForStore?.();
    this.#stopWaitingForStore = undefined;
  }

  /** A publisher that is paused already cannot show that it goes on publishing, and is told why at once. */
  #onAlarmsChanged(): void {
    if (this.#alarms.raised.size === 0) this.#setBlocked(false);
    else if (!this.isOpen) this.#setBlocked(true);
  }

  #setBlocked(isBlocked: boolean, reason?: string): void {
    if (this.#isBlocked === isBlocked) return;
    this.#isBlocked = isBlocked;
    this.#listener.onBlocked(isBlocked ? reason || `low on ${[...this.#alarms.raised].join(' & ')}` : undefined);
    if (!isBlocked) this.#listener.onOpened();
  }
}
