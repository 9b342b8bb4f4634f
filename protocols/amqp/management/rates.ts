import type { Clock } from '../../../storage/clock.ts';
import type { MessageCounters } from '../message-counters.ts';
import { valueAt } from './columns.ts';
import type { JsonObject } from './json.ts';
import { RATE_WINDOW_MS } from './limits.ts';

export type Totals = Readonly<Record<string, number>>;

interface Sample {
  readonly atMs: number;
  readonly totals: Totals;
}

/**
 * Rates with no timer: a sample is taken when a client looks, and a rate is the average since an earlier look. So the
 * first look shows zero, and whoever polls gets the average over the time between polls.
 */
export class Rates {
  readonly #clock: Clock;
  readonly #samples = new WeakMap<object, { older: Sample; newer: Sample }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Each total, with its change per second under `NAME_details`. `subject` stands for this set of totals. */
  of(subject: object, totals: Totals): JsonObject {
    const now = { atMs: this.#clock.nowMs(), totals };
    let samples = this.#samples.get(subject) ?? { older: now, newer: now };
    if (now.atMs - samples.newer.atMs >= RATE_WINDOW_MS) samples = { older: samples.newer, newer: now };
    this.#samples.set(subject, samples);

    const { older } = samples;
    const seconds = (now.atMs - older.atMs) / 1000;
    const fields: JsonObject = {};
    for (const [name, total] of Object.entries(totals)) {
      const rate = seconds > 0 ? (total - (older.totals[name] ?? 0)) / seconds : 0;
      fields[name] = total;
      fields[`${name}_details`] = { rate: Math.round(rate * 1000) / 1000 };
    }
    return fields;
  }

  /** RabbitMQ's `message_stats`, which it leaves out until something has happened. */
  messageStats(subject: object, totals: Totals): JsonObject | undefined {
    const fields = this.of(subject, totals);
    return Object.values(totals).some((total) => total > 0) ? fields : undefined;
  }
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

/** Adds up what `Rates.of` gave for several subjects. `zero` has the names. */
export function sumWithRates(all: readonly JsonObject[], zero: Totals): JsonObject {
  const add = (...path: string[]): number => all.reduce((total, each) => total + Number(valueAt(each, path)), 0);
  const entries = Object.keys(zero).flatMap((name) => [
    [name, add(name)],
    [`${name}_details`, { rate: add(`${name}_details`, 'rate') }],
  ]);
  return Object.fromEntries(entries);
}
