import type { TombstoneGroup } from '../log/compaction-progress.ts';
import { firstIndexWhere } from '../sorted.ts';

/** Keeps a log's record in the metadata small. Beyond it, neighbouring groups share the later one's time. */
export const MAX_TOMBSTONE_GROUPS = 64;

/** Joins the two groups whose tombstones this delays least. */
function thinned(groups: readonly TombstoneGroup[]): TombstoneGroup[] {
  const timeOf = (index: number): number => (groups[index] as TombstoneGroup).compactedAtMs;
  const spanOf = (index: number): number => timeOf(index + 1) - timeOf(index - 1);
  let dropped = 1;
  for (let index = 2; index < groups.length - 1; index++) if (spanOf(index) < spanOf(dropped)) dropped = index;
  return groups.toSpliced(dropped, 1);
}

/** Tells one pass which tombstones have had their time, and works out the groups of those that it leaves. */
export class TombstoneAges {
  readonly #groups: readonly TombstoneGroup[];
  readonly #expiredUpToMs: number;
  readonly #inUse = new Set<TombstoneGroup>();
  #hasNew = false;

  constructor(groups: readonly TombstoneGroup[], expiredUpToMs: number) {
    this.#groups = groups;
    this.#expiredUpToMs = expiredUpToMs;
  }

  /** A tombstone always outlives the pass that first meets it, which is the one that removes its key's older records. */
  keeps(offset: number): boolean {
    const groups = this.#groups;
    const endsAfter = (index: number): boolean => (groups[index] as TombstoneGroup).endOffset > offset;
    const group = groups[firstIndexWhere(0, groups.length, endsAfter)];
    if (!group) this.#hasNew = true;
    else if (group.compactedAtMs > this.#expiredUpToMs) this.#inUse.add(group);
    else return false;
    return true;
  }

  groupsAfterPass(endOffset: number, nowMs: number): TombstoneGroup[] {
    const groups = [...this.#inUse];
    if (this.#hasNew) groups.push({ endOffset, compactedAtMs: nowMs });
    return groups.length > MAX_TOMBSTONE_GROUPS ? thinned(groups) : groups;
  }
}
