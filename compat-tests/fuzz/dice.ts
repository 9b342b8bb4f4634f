import { createHash } from 'node:crypto';

/** Seeded choices, cheap enough to start afresh for each of a million inputs. */
export class Dice {
  #state: number;

  /** Each label and index has a sequence of its own, so that one input can be made without those before it. */
  static family(seed: string, label: string): (index: number) => Dice {
    const base = createHash('md5').update(`${seed} ${label}`).digest().readInt32BE();
    return (index) => new Dice(scramble(base ^ scramble(index)));
  }

  private constructor(state: number) {
    this.#state = state;
  }

  /** A whole number from 0 up to, but not including, `limit`, which is at most 2^32. */
  below(limit: number): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return Math.floor(((scramble(this.#state) >>> 0) / 2 ** 32) * limit);
  }

  chance(percent: number): boolean {
    return this.below(100) < percent;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  /** From `least` to `most` items. */
  list<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index));
  }

  bytes(length: number): Buffer {
    const bytes = Buffer.alloc(length);
    for (let index = 0; index < length; index++) bytes[index] = this.below(256);
    return bytes;
  }
}

/** MurmurHash3's finaliser: every bit of the input reaches every bit of the output. */
function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
