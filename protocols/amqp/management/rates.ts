import type { Clock } from '../../../storage/clock.ts';
import type { JsonObject } from '../../json.ts';
import { type CounterHistory, type Counters, RATE_WINDOW_MS } from '../counter-history.ts';
import type { MessageCounters } from '../message-counters.ts';
import { valueAt } from './columns.ts';

export type Totals = Readonly<Record<string, number>>;

interface Sample {
  readonly atMs: number;
  readonly totals: Totals;
}

/** Each total, with its change per second under `NAME_details`. */
function withRates(totals: Totals, earlier: Totals, elapsedMs: number): JsonObject {
  const fields: JsonObject = {};
  for (const [name, total] of Object.entries(totals)) {
    const rate = elapsedMs > 0 ? ((total - (earlier[name] ?? 0)) * 1000) / elapsedMs : 0;
    fields[name] = total;
    fields[`${name}_details`] = { rate: Math.round(rate * 1000) / 1000 };
  }
  return fields;
}

export class Rates {
  readonly #clock: Clock;
  readonly #history: CounterHistory;
  readonly #looks = new WeakMap<object, { older: Sample; newer: Sample }>();

  constructor(clock: Clock, history: CounterHistory) {
    this.#clock = clock;
    this.#history = history;
  }

  /** Over the last few seconds. */
  recent<T extends Counters<T>>(counters: T, totalsOf: (counters: T) => Totals): JsonObject {
    const { counts, ageMs } = this.#history.before(counters);
    return withRates(totalsOf(counters), counts ? totalsOf(counts) : {}, ageMs);
  }

  /** RabbitMQ's `message_stats`, which it leaves out until something has happened. */
  messageStats(counters: MessageCounters, totalsOf: (counters: MessageCounters) => Totals): JsonObject | undefined {
    return Object.values(totalsOf(counters)).some((total) => total > 0) ? this.recent(counters, totalsOf) : undefined;
  }

  /**
   * For figures that are not sampled: the average since an earlier request. `subject` stands for this set of totals. The
   * first request gets the average over `ageMs`, if they were zero that long ago, and otherwise no change.
   */
  sinceLastLook(subject: object, totals: Totals, ageMs = 0): JsonObject {
    const now = { atMs: this.#clock.nowMs(), totals };
    const first = ageMs > 0 ? { atMs: now.atMs - ageMs, totals: {} } : now;
    let looks = this.#looks.get(subject) ?? { older: first, newer: first };
    if (now.atMs - looks.newer.atMs >= RATE_WINDOW_MS) looks = { older: looks.newer, newer: now };
    this.#looks.set(subject, looks);
    return withRates(totals, looks.older.totals, now.atMs - looks.older.atMs);
  }
}

export function exchangeTraffic(counters: MessageCounters): Totals {
  return { publish_in: counters.published, publish_out: counters.routed };
}

export function queueTraffic(counters: MessageCounters): Totals {
  return {
    publish: counters.published,
    deliver: counters.delivered,
    deliver_no_ack: counters.deliveredNoAck,
    get: counters.got,
    get_no_ack: counters.gotNoAck,
    get_empty: counters.gotEmpty,
    deliver_get: counters.delivered + counters.deliveredNoAck + counters.got + counters.gotNoAck,
    redeliver: counters.redelivered,
    ack: counters.acknowledged,
  };
}

/** Of a channel or a virtual host. */
export function clientTraffic(counters: MessageCounters): Totals {
  return {
    ...queueTraffic(counters),
    confirm: counters.confirmed,
    return_unroutable: counters.returned,
    drop_unroutable: counters.droppedUnroutable,
  };
}

export function sum(all: readonly Totals[], zero: Totals): Totals {
  const add = (name: string): number => all.reduce((total, each) => total + (each[name] ?? 0), 0);
  return Object.fromEntries(Object.keys(zero).map((name) => [name, add(name)]));
}

/** Adds up what `Rates` gave for several subjects. `zero` has the names. */
export function sumWithRates(all: readonly JsonObject[], zero: Totals): JsonObject {
  const add = (...path: string[]): number => all.reduce((total, each) => total + Number(valueAt(each, path)), 0);
  const entries = Object.keys(zero).flatMap((name) => [
    [name, add(name)],
    [`${name}_details`, { rate: add(`${name}_details`, 'rate') }],
  ]);
  return Object.fromEntries(entries);
}
