export interface Standby {
  readonly name: string;
  /** The lowest level is served first. */
  readonly priorityLevel: number;
}

/**
 * The one consumer that a failover subscription serves, of `consumers` in the order in which they joined. Partitions
 * are dealt out in order of name, so that consumers that join all of them share the work with no agreement between
 * partitions. A topic without partitions stays with the consumer that came first.
 */
export function chooseActive<Consumer extends Standby>(
  consumers: readonly Consumer[],
  partition: number | undefined,
): Consumer | undefined {
  const bestLevel = consumers.reduce((best, { priorityLevel }) => Math.min(best, priorityLevel), Infinity);
  const best = consumers.filter(({ priorityLevel }) => priorityLevel === bestLevel);
  if (partition === undefined) return best[0];
  best.sort((left, right) => Number(left.name > right.name) - Number(left.name < right.name));
  return best[partition % best.length];
}
