import { type Clock, type Timer, wallClock } from '../../../storage/clock.ts';

interface Alarm {
  dueMs: number;
  readonly callback: () => void;
  readonly isSweep: boolean;
  /** Rings it if real time gets there first. */
  timer?: Timer;
}

/** The time of day plus an offset that a test raises. It never stands still, so short delays pass by themselves. */
export class TestClock implements Clock {
  /**
   * For a job that repeats and needs only the present time. It runs once at the end of each advance, due or not, and so
   * neither a thousand times in a long advance nor never in a short one.
   */
  readonly forSweeps: Clock = {
    nowMs: () => this.nowMs(),
    setTimer: (delayMs, callback) => this.#set(delayMs, callback, true),
  };
  readonly #alarms = new Set<Alarm>();
  #offsetMs = 0;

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
    const finalOffsetMs = this.#offsetMs + deltaMs;
    // Fixed now, or a timer that sets itself again at once would never let the advance end.
    const targetMs = this.nowMs() + deltaMs;
    await settle();
    for (let dueMs = this.#nextDueMs(); dueMs <= targetMs; dueMs = this.#nextDueMs()) {
      this.#offsetMs += Math.max(dueMs - this.nowMs(), 0);
      this.#ringAll((alarm) => !alarm.isSweep && alarm.dueMs <= dueMs);
      await settle();
    }
    this.#offsetMs = finalOffsetMs;
    this.#ringAll((alarm) => alarm.isSweep || alarm.dueMs <= this.nowMs());
    for (const alarm of this.#alarms) this.#arm(alarm);
    await settle();
  }

  /** Goes back to the time of day. Each timer keeps the wait that it has left. */
  rewind(): void {
    for (const alarm of this.#alarms) alarm.dueMs -= this.#offsetMs;
    this.#offsetMs = 0;
  }

  cancelAll(): void {
    for (const alarm of this.#alarms) this.#cancel(alarm);
  }

  #set(delayMs: number, callback: () => void, isSweep: boolean): Timer {
    const alarm: Alarm = { dueMs: this.nowMs() + Math.max(delayMs, 0), callback, isSweep };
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
    alarm.callback();
  }

  #ringAll(isDue: (alarm: Alarm) => boolean): void {
    for (const alarm of [...this.#alarms].filter(isDue).sort((a, b) => a.dueMs - b.dueMs)) this.#ring(alarm);
  }

  #nextDueMs(): number {
    let nextMs = Number.POSITIVE_INFINITY;
    for (const { dueMs, isSweep } of this.#alarms) if (!isSweep && dueMs < nextMs) nextMs = dueMs;
    return nextMs;
  }
}
