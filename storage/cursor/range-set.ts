import { firstIndexWhere } from '../sorted.ts';

/** An edit moves the bounds of one chunk only, so its cost does not follow the number of ranges. */
const RANGES_PER_CHUNK = 256;

/** Start, end, start, end and so on, strictly rising. */
type Bounds = number[];

const NO_BOUNDS: Readonly<Bounds> = [];

/** An odd number of bounds up to a value puts it inside the set. */
function boundsUpTo(bounds: Readonly<Bounds>, value: number): number {
  return firstIndexWhere(0, bounds.length, (index) => (bounds[index] as number) > value);
}

export type Range = readonly [start: number, end: number];

/** A set of integers, held as ranges that include their start and exclude their end. */
export class RangeSet {
  readonly #maxBounds: number;
  /** None is empty, and their bounds rise from one to the next too. */
  #chunks: Bounds[] = [];
  #size = 0;
  #end = 0;
  #boundCount = 0;

  constructor(rangesPerChunk = RANGES_PER_CHUNK) {
    this.#maxBounds = 2 * rangesPerChunk;
  }

  /** The number of integers. */
  get size(): number {
    return this.#size;
  }

  get rangeCount(): number {
    return this.#boundCount / 2;
  }

  get first(): number | undefined {
    return this.#size === 0 ? undefined : this.#chunks[0]?.[0];
  }

  /** One more than the highest integer, or 0 for an empty set. */
  get end(): number {
    return this.#end;
  }

  has(value: number): boolean {
    return this.nextMissing(value) !== value;
  }

  /** The lowest integer from `value` on that is not in the set. */
  nextMissing(value: number): number {
    if (value >= this.#end || this.#size === 0) return value;
    const lowest = this.#chunks[0] as Bounds;
    if (value < (lowest[1] as number)) return value < (lowest[0] as number) ? value : (lowest[1] as number);
    return this.#searchMissing(value);
  }

  #searchMissing(value: number): number {
    const bounds = this.#chunks[this.#chunkAfter(value)] ?? NO_BOUNDS;
    const passed = boundsUpTo(bounds, value);
    return passed % 2 === 1 ? (bounds[passed] as number) : value;
  }

  /** The lowest integer from `value` on that is in the set. */
  nextPresent(value: number): number | undefined {
    if (value >= this.#end) return undefined;
    const bounds = this.#chunks[this.#chunkAfter(value)] ?? NO_BOUNDS;
    const passed = boundsUpTo(bounds, value);
    return passed % 2 === 1 ? value : bounds[passed];
  }

  /** Its ranges, cut to what lies from `start` on. */
  *rangesFrom(start: number): Generator<Range> {
    for (let from = this.nextPresent(start); from !== undefined; ) {
      const to = this.nextMissing(from);
      yield [from, to];
      from = this.nextPresent(to);
    }
  }

  countIn(start: number, end: number): number {
    let count = 0;
    for (let chunk = this.#chunkAfter(start); chunk < this.#chunks.length; chunk++) {
      const bounds = this.#chunks[chunk] as Bounds;
      for (let index = boundsUpTo(bounds, start) & ~1; index < bounds.length; index += 2) {
        const rangeStart = bounds[index] as number;
        if (rangeStart >= end) return count;
        count += Math.min(bounds[index + 1] as number, end) - Math.max(rangeStart, start);
      }
    }
    return count;
  }

  add(start: number, end: number): void {
    if (start >= end) return;
    if (this.#size === 0) {
      this.#chunks = [[start, end]];
      this.#boundCount = 2;
    } else if (start === this.#end) {
      // Acknowledgements in order, which is nearly all of them.
      const last = this.#chunks[this.#chunks.length - 1] as Bounds;
      last[last.length - 1] = end;
    } else {
      this.#size += end - start - this.countIn(start, end);
      this.#overwrite(start, end, 0);
      return;
    }
    this.#size += end - start;
    this.#end = end;
  }

  delete(start: number, end: number): void {
    if (start >= end || this.#size === 0) return;
    const lowest = this.#chunks[0] as Bounds;
    if (start === lowest[0] && end < (lowest[1] as number)) {
      lowest[0] = end;
      this.#size -= end - start;
    } else if (start <= (lowest[0] as number) && end >= this.#end) {
      this.clear();
    } else {
      this.#cutOut(start, end);
    }
  }

  #cutOut(start: number, end: number): void {
    const count = this.countIn(start, end);
    if (count === 0) return;
    this.#size -= count;
    this.#overwrite(start, end, 1);
  }

  clear(): void {
    this.#chunks = [];
    this.#size = 0;
    this.#end = 0;
    this.#boundCount = 0;
  }

  *ranges(): Generator<[start: number, end: number]> {
    for (const bounds of this.#chunks) {
      for (let index = 0; index < bounds.length; index += 2)
        yield [bounds[index] as number, bounds[index + 1] as number];
    }
  }

  /**
   * Removes the bounds within `start..end`. Each end then becomes a bound where the parity of those before it says that
   * its neighbour differs from the new content.
   */
  #overwrite(start: number, end: number, parityThatDiffers: 0 | 1): void {
    const chunk = this.#gather(start, end);
    const bounds = this.#chunks[chunk] as Bounds;
    const from = boundsUpTo(bounds, start - 1);
    const to = boundsUpTo(bounds, end);
    const fresh: number[] = [];
    if (from % 2 === parityThatDiffers) fresh.push(start);
    if (to % 2 === parityThatDiffers) fresh.push(end);
    bounds.splice(from, to - from, ...fresh);
    this.#boundCount += fresh.length - (to - from);
    if (bounds.length === 0) this.#chunks.splice(chunk, 1);
    else if (bounds.length > this.#maxBounds)
      this.#chunks.splice(chunk + 1, 0, bounds.splice((bounds.length >> 2) * 2));
    this.#end = this.#chunks.at(-1)?.at(-1) ?? 0;
  }

  /** Makes one chunk of those that `start..end` touches, less the ones wholly inside it, and returns its index. */
  #gather(start: number, end: number): number {
    const chunks = this.#chunks;
    if (chunks.length === 0) return chunks.push([]) - 1;
    const first = Math.min(this.#chunkAfter(start - 1), chunks.length - 1);
    const after = firstIndexWhere(first + 1, chunks.length, (index) => ((chunks[index] as Bounds)[0] as number) > end);
    if (after === first + 1) return first;
    const taken = chunks.splice(first + 1, after - first - 1);
    chunks[first]?.push(...(taken.pop() as Bounds));
    for (const inside of taken) this.#boundCount -= inside.length;
    return first;
  }

  /** The index of the first chunk that has a bound above `value`. */
  #chunkAfter(value: number): number {
    const chunks = this.#chunks;
    return firstIndexWhere(0, chunks.length, (index) => ((chunks[index] as Bounds).at(-1) as number) > value);
  }
}
