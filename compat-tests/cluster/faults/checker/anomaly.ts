export type AnomalyKind =
  | 'lost write'
  | 'duplicate'
  | 'two values at one offset'
  | 'reordering'
  | 'skipped by a reader'
  | 'never written'
  | 'aborted read'
  | 'torn transaction'
  | 'back after its ack'
  | 'wrong committed offset'
  | 'a client gave up'
  | 'too few operations';

export interface Anomaly {
  kind: AnomalyKind;
  /** A stream, a transaction or a workload. */
  where: string;
  detail: string;
}

/** Keeps the order of `items` within each group. */
export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
