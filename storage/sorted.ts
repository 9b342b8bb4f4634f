/** The first index in `from..to` that passes `test`, or `to`. Once an index passes, all later ones must. */
export function firstIndexWhere(from: number, to: number, test: (index: number) => boolean): number {
  let low = from;
  let high = to;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
