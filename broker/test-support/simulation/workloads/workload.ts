import assert from 'node:assert/strict';
import type { Dice } from '../../../../storage/ledger/bookkeeper/test-support/dice.ts';
import type { Tally } from '../../../../storage/ledger/test-support/simulated-disk.ts';
import type { SimulatedBroker } from '../simulated-broker.ts';

export interface WorkloadOptions {
  readonly dice: Dice;
  readonly tally: Tally;
  /** Whether the broker syncs what it acknowledges. */
  readonly isSynced: boolean;
  /** The size of a large value. */
  readonly valueBytes: number;
}

/** A user of the broker that remembers what it was promised. Its methods throw if a promise is broken. */
export interface Workload {
  /** Checks a broker that has just started. What that finds must then survive any crash. A fault may cut it short. */
  resume(broker: SimulatedBroker): Promise<void>;
  /** Does one random thing. Many are under way at once. */
  step(): Promise<void>;
  /** Stores something, with no other step under way. */
  write(): Promise<void>;
  /** Gives up the promises that were made without a sync. */
  afterPowerCut(): void;
  erase(broker: SimulatedBroker): Promise<void>;
}

export const codeOf = (error: unknown): string | undefined => (error as { code?: string }).code;

/** How far a sequence is promised to reach. */
export class PromisedEnd {
  value = 0;
  #synced = 0;

  raise(end: number, isSynced: boolean): void {
    this.value = Math.max(this.value, end);
    if (isSynced) this.#synced = Math.max(this.#synced, end);
  }

  afterPowerCut(): void {
    this.value = this.#synced;
  }
}

/** The numbers of which something is promised. */
export class PromisedSet {
  readonly #isSynced = new Map<number, boolean>();

  constructor(numbers: Iterable<number> = [], isSynced = true) {
    this.add(numbers, isSynced);
  }

  get all(): number[] {
    return [...this.#isSynced.keys()];
  }

  has(number: number): boolean {
    return this.#isSynced.has(number);
  }

  add(numbers: Iterable<number>, isSynced: boolean): void {
    for (const number of numbers) this.#isSynced.set(number, isSynced || this.#isSynced.get(number) === true);
  }

  afterPowerCut(): void {
    for (const [number, isSynced] of this.#isSynced) if (!isSynced) this.#isSynced.delete(number);
  }
}

export const range = (start: number, end: number): number[] =>
  Array.from({ length: end - start }, (_, at) => start + at);

/** A value that names its number throughout, so that no damage can go unseen. */
export const numberedValue = (number: number, bytes: number): Buffer => Buffer.alloc(12 + bytes, `${number};`);

export function numberIn(value: Buffer): number {
  const number = Number.parseInt(value.toString('latin1', 0, 12), 10);
  assert.ok(value.equals(numberedValue(number, value.length - 12)), `value ${number} has changed`);
  return number;
}
