import type { Random } from '../crash/random.ts';
import type { Table } from './operations.ts';

export type Weighted<T> = [weight: number, make: () => T];

export class Dice {
  readonly below: Random;

  constructor(random: Random) {
    this.below = random;
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  /** The fields, or else nothing, for spreading into a table. */
  maybe(percent: number, fields: Table): Table {
    return this.chance(percent) ? fields : {};
  }

  weighted<T>(choices: Weighted<T>[]): T {
    return this.pick(choices.flatMap(([weight, make]) => Array<() => T>(weight).fill(make)))();
  }
}
