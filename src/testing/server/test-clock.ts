import { type Clock, type Timer, wallClock } from '../../../storage/clock.ts';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import { MAX_REMEMBERED_ADVANCES } from './limits.ts';

interface Alarm {
  dueMs: number;
  readonly callback: () => void;
  readonly isSweep: boolean;
  /** Rings it if real time gets there first. */
  timer?: Timer;
}

/** The time of day plus an offset that a test raises. It never stands still, so short delays pass by themselves. */
export class TestClock implements Clock {
  readonly forSweeps: Clock = {
    nowMs: () => this.nowMs(),
    setTimer: (delayMs, callback) => this.#set(delayMs, callback, true),
    leadAt: (timeMs) => this.#advances.findLast(({ startMs }) => startMs < timeMs)?.offsetMs ?? 0,
  };
  readonly #alarms = new Set<Alarm>();
  #offsetMs = 0;
  /** When each began, and the offset that it led to. */
  readonly #advances: { readonly startMs: number; readonly offsetMs: number }[] = [];
  /** One for each sweep that is under way. A sweep has ended when it sets its next timer. */
  readonly #sweepEnds: Deferred<void>[] = [];

  get offsetMs(): number {
    return this.#offsetMs;
  }

  nowMs(): number {
    return wallClock.nowMs() + this.#offsetMs;
  }

  setTimer(delayMs: number, callback: () => void): Timer {
    return this.#set(delayMs, callback, false);
  }

  /** Stops at each timer on the way, and lets its work `settle`, since that work may set the next timer. One call at a time. */
  async advance(deltaMs: number, settle: () => Promise<void>): Promise<void> {
    await settle();
    const finalOffsetMs = this.#offsetMs + deltaMs;
    this.#advances.push({ startMs: this.nowMs(), offsetMs: finalOffsetMs });
    if (this.#advances.length > MAX_REMEMBERED_ADVANCES) this.#advances.shift();
    await this.#runTo(this.nowMs() + deltaMs, settle);
    this.#offsetMs = finalOffsetMs;
    for (const alarm of this.#alarms) this.#arm(alarm);
    // Each link of a chain has taken some real time, which has moved the end of the chain past the target.
    await this.#runTo(this.nowMs(), settle);
    await this.#sweep();
    await settle();
  }

  /** Goes back to the time of day. Each timer keeps the wait that it has left. */
  rewind(): void {
    for (const alarm of this.#alarms) alarm.dueMs -= this.#offsetMs;
    this.#offsetMs = 0;
    this.#advances.length = 0;
  }

  cancelAll(): void {
    for (const alarm of this.#alarms) this.#cancel(alarm);
    for (const end of this.#sweepEnds.splice(0)) end.resolve();
  }

  /** The target is fixed, or a timer that sets itself again at once would never let this end. */
  async #runTo(targetMs: number, settle: () => Promise<void>): Promise<void> {
    for (let dueMs = this.#nextDueMs(); dueMs <= targetMs; dueMs = this.#nextDueMs()) {
      this.#offsetMs += Math.max(dueMs - this.nowMs(), 0);
      for (const alarm of [...this.#alarms]) if (!alarm.isSweep && alarm.dueMs === dueMs) this.#ring(alarm);
      await settle();
    }
  }

  /** A sweep that is under way began at an earlier time, so another follows it. */
  async #sweep(): Promise<void> {
    await this.#sweepEnds.at(-1)?.promise;
    for (const alarm of [...this.#alarms]) if (alarm.isSweep) this.#ring(alarm);
    await this.#sweepEnds.at(-1)?.promise;
  }

  #set(delayMs: number, callback: () => void, isSweep: boolean): Timer {
    const alarm: Alarm = { dueMs: this.nowMs() + Math.max(delayMs, 0), callback, isSweep };
    if (isSweep) this.#sweepEnds.shift()?.resolve();
    this.#alarms.add(alarm);
    this.#arm(alarm);
    return { cancel: () => this.#cancel(alarm) };
  }

  #arm(alarm: Alarm): void {
    alarm.timer?.cancel();
    alarm.timer = wallClock.setTimer(alarm.dueMs - this.nowMs(), () => this.#ring(alarm));
  }

  #cancel(alarm: Alarm): void {
    alarm.timer?.cancel();
    this.#alarms.delete(alarm);
  }

  #ring(alarm: Alarm): void {
    if (!this.#alarms.has(alarm)) return;
    this.#cancel(alarm);
    if (alarm.isSweep) this.#sweepEnds.push(deferred());
    alarm.callback();
  }

  #nextDueMs(): number {
    let nextMs = Number.POSITIVE_INFINITY;
    for (const { dueMs, isSweep } of this.#alarms) if (!isSweep && dueMs < nextMs) nextMs = dueMs;
    return nextMs;
  }
}
