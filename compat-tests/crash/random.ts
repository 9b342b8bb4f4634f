import { createHash } from 'node:crypto';

/** Gives a whole number from 0 up to, but not including, `limit`. */
export type Random = (limit: number) => number;

/** Each label has a sequence of its own, so that one load's pace does not change another's choices. */
export function seededRandom(seed: number | string, label: string): Random {
  let draws = 0;
  return (limit) => createHash('md5').update(`${seed} ${label} ${draws++}`).digest().readUInt32BE() % limit;
}
