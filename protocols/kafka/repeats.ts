/** The values that occur more than once. Kafka refuses an item that a request names twice. */
export function repeatsIn<T>(values: Iterable<T>): Set<T> {
  const seen = new Set<T>();
  const repeats = new Set<T>();
  for (const value of values) (seen.has(value) ? repeats : seen).add(value);
  return repeats;
}

/** One item for each key, in the order in which the keys first occur. */
export function distinctBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}
