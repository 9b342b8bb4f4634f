export interface Summary {
  median: number;
  min: number;
  max: number;
}

export function summarise(values: readonly number[]): Summary {
  const sorted = values.toSorted((left, right) => left - right);
  const middle = (sorted.length - 1) / 2;
  const at = (index: number): number => {
    const value = sorted[index];
    if (value === undefined) throw new RangeError('Cannot summarise an empty list');
    return value;
  };
  return { median: (at(Math.floor(middle)) + at(Math.ceil(middle))) / 2, min: at(0), max: at(sorted.length - 1) };
}

/** When the ranges of two sets of runs meet, the runs do not show which is the greater. */
export function overlap(left: Summary, right: Summary): boolean {
  return left.min <= right.max && right.min <= left.max;
}
