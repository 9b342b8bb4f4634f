/** Who has what, as one broker sees it. Each broker reaches the same decisions from the same view. */
export interface Spread {
  /** The brokers that take bundles. */
  readonly brokerIds: readonly number[];
  /** By bundle. Undefined where it has no owner. */
  readonly ownerIds: readonly (number | undefined)[];
}

/** In order of id. */
function countsOf({ brokerIds, ownerIds }: Spread): Map<number, number> {
  const counts = new Map(brokerIds.toSorted((a, b) => a - b).map((id) => [id, 0]));
  for (const id of ownerIds) if (id !== undefined && counts.has(id)) counts.set(id, (counts.get(id) as number) + 1);
  return counts;
}

/** The bundles with no owner that fall to this broker, when each goes to whoever has fewest. */
export function orphansFor(brokerId: number, spread: Spread): number[] {
  const counts = countsOf(spread);
  if (!counts.has(brokerId)) return [];
  const orphans: number[] = [];
  for (const [bundle, ownerId] of spread.ownerIds.entries()) {
    if (ownerId !== undefined) continue;
    const [id, count] = [...counts].reduce((fewest, each) => (each[1] < fewest[1] ? each : fewest));
    counts.set(id, count + 1);
    if (id === brokerId) orphans.push(bundle);
  }
  return orphans;
}

export interface HandOverRequest {
  /** How many bundles the broker that asks has. */
  readonly has: number;
  readonly wants: number;
}

/**
 * Whom this broker should ask for bundles. Bundles move only when asked for, so none is sent to a broker that has stopped
 * running and whose session has yet to end.
 */
export function requestFor(brokerId: number, spread: Spread): [donorId: number, request: HandOverRequest] | undefined {
  const counts = countsOf(spread);
  const has = counts.get(brokerId);
  if (has === undefined || spread.ownerIds.some((id) => id === undefined || !counts.has(id))) return undefined;
  const [donorId, most] = [...counts].reduce((richest, each) => (each[1] > richest[1] ? each : richest));
  // Those with fewest ask first, or a bundle could be moved twice.
  if (most - has < 2 || has > Math.min(...counts.values())) return undefined;
  const share = spread.ownerIds.length / counts.size;
  return [donorId, { has, wants: Math.max(1, Math.min(most - Math.ceil(share), Math.floor(share) - has)) }];
}

/** How many a broker gives: never so many that it is left with fewer than the one that asks. */
export function grantFor(has: number, request: HandOverRequest): number {
  return Math.max(0, Math.min(request.wants, Math.floor((has - request.has) / 2)));
}
