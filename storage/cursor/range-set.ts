import { firstIndexWhere } from '../sorted.ts';

/** A set of integers, held as ranges that include their start and exclude their end. */
export class RangeSet {
  /** Start, end, start, end and so on, strictly rising. */
  #bounds: number[] = [];
  #size = 0;

  /** The number of integers. */
  get size(): number {
    return this.#size;
  }

  get rangeCount(): number {
    return this.#bounds.length / 2;
  }

  get first(): number | undefined {
    return this.#bounds[0];
  }

  /** One more than the highest integer, or 0 for an empty set. */
  get end(): number {
    return this.#bounds.at(-1) ?? 0;
  }

  has(value: number): boolean {
    return this.#boundsUpTo(value) % 2 === 1;
  }

  /** The lowest integer from `value` on that is not in the set. */
  nextMissing(value: number): number {
    const passed = this.#boundsUpTo(value);
    return passed % 2 === 1 ? (this.#bounds[passed] as number) : value;
  }

  /** The lowest integer from `value` on that is in the set. */
  nextPresent(value: number): number | undefined {
    const passed = this.#boundsUpTo(value);
    return passed % 2 === 1 ? value : this.#bounds[passed];
  }

  countIn(start: number, end: number): number {
    const bounds = this.#bounds;
    let count = 0;
    for (let index = this.#boundsUpTo(start) & ~1; index < bounds.length; index += 2) {
      const rangeStart = bounds[index] as number;
      if (rangeStart >= end) break;
      count += Math.min(bounds[index + 1] as number, end) - Math.max(rangeStart, start);
    }
    return count;
  }

  add(start: number, end: number): void {
    if (start >= end) return;
    const last = this.#bounds.length - 1;
    if (last > 0 && this.#bounds[last] === start) {
      // Acknowledgements in order, which is nearly all of them.
      this.#bounds[last] = end;
      this.#size += end - start;
      return;
    }
    this.#size += end - start - this.countIn(start, end);
    this.#overwrite(start, end, 0);
  }

  delete(start: number, end: number): void {
    if (start >= end) return;
    this.#size -= this.countIn(start, end);
    this.#overwrite(start, end, 1);
  }

  clear(): void {
    this.#bounds = [];
    this.#size = 0;
  }

  *ranges(): Generator<[start: number, end: number]> {
    const bounds = this.#bounds;
    for (let index = 0; index < bounds.length; index += 2) yield [bounds[index] as number, bounds[index + 1] as number];
  }

  /**
   * Removes the bounds within `start..end`. An even number of bounds before a point puts it outside the set, so each end
   * becomes a bound where that parity says that its neighbour differs from the new content.
   */
  #overwrite(start: number, end: number, parityThatDiffers: 0 | 1): void {
    const from = this.#boundsUpTo(start - 1);
    const to = this.#boundsUpTo(end);
    const fresh: number[] = [];
    if (from % 2 === parityThatDiffers) fresh.push(start);
    if (to % 2 === parityThatDiffers) fresh.push(end);
    this.#bounds.splice(from, to - from, ...fresh);
  }

  #boundsUpTo(value: number): number {
    const bounds = this.#bounds;
    return firstIndexWhere(0, bounds.length, (index) => (bounds[index] as number) > value);
  }
}
