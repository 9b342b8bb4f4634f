import { type Range, RangeSet } from '../../../storage/cursor/range-set.ts';

export function rangeSetOf(ranges: readonly Range[] = []): RangeSet {
  const set = new RangeSet();
  for (const [start, end] of ranges) set.add(start, end);
  return set;
}

/** The stretches between two offsets that are not in the set. */
export function* missingFrom(set: RangeSet, from: number, to: number): Generator<Range> {
  for (let start = set.nextMissing(from); start < to; ) {
    const end = Math.min(set.nextPresent(start) ?? to, to);
    yield [start, end];
    start = set.nextMissing(end);
  }
}
