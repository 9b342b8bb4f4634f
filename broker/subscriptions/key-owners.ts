import { firstIndexWhere } from '../../storage/sorted.ts';

/** Keys hash into this many slots, and a key-shared subscription divides the slots among its consumers. */
export const KEY_SLOTS = 65_536;
/** Enough to spread the slots within about a tenth of evenly. */
const RING_POINTS_PER_OWNER = 100;

/** Both ends are included. */
export interface SlotRange {
  readonly start: number;
  readonly end: number;
}

/** Says who gets the keys with a given hash. */
export interface KeyOwners<Owner> {
  /** Returns the reason if `owner` cannot join, and then changes nothing. */
  add(owner: Owner): string | undefined;
  remove(owner: Owner): void;
  /** `hash` is not negative. */
  slotOf(hash: number): number;
  ownerOf(slot: number): Owner | undefined;
}

interface OwnedRange<Owner> {
  start: number;
  end: number;
  readonly owner: Owner;
}

function firstEndingFrom(ranges: readonly SlotRange[], slot: number): number {
  return firstIndexWhere(0, ranges.length, (index) => (ranges[index] as SlotRange).end >= slot);
}

const widthOf = ({ start, end }: SlotRange): number => end - start + 1;

/** A joiner takes the lower half of the widest range, and a leaver's range goes to its neighbour. */
export class SplitRanges<Owner> implements KeyOwners<Owner> {
  readonly #ranges: OwnedRange<Owner>[] = [];

  add(owner: Owner): string | undefined {
    if (this.#ranges.length === 0) {
      this.#ranges.push({ start: 0, end: KEY_SLOTS - 1, owner });
      return undefined;
    }
    const widest = this.#ranges.reduce((best, range) => (widthOf(range) > widthOf(best) ? range : best));
    if (widthOf(widest) === 1) return 'no hash range is left to split';
    const { start } = widest;
    widest.start += Math.floor(widthOf(widest) / 2);
    this.#ranges.splice(this.#ranges.indexOf(widest), 0, { start, end: widest.start - 1, owner });
    return undefined;
  }

  remove(owner: Owner): void {
    const index = this.#ranges.findIndex((range) => range.owner === owner);
    const leaving = this.#ranges[index];
    if (!leaving) return;
    const above = this.#ranges[index + 1];
    const below = this.#ranges[index - 1];
    if (above) above.start = leaving.start;
    else if (below) below.end = leaving.end;
    this.#ranges.splice(index, 1);
  }

  slotOf(hash: number): number {
    return hash % KEY_SLOTS;
  }

  ownerOf(slot: number): Owner | undefined {
    return this.#ranges[firstEndingFrom(this.#ranges, slot)]?.owner;
  }
}

/** Each owner names its own slots. Those that nobody names have no owner. */
export class StickyRanges<Owner> implements KeyOwners<Owner> {
  readonly #rangesOf: (owner: Owner) => readonly SlotRange[];
  #ranges: OwnedRange<Owner>[] = [];

  constructor(rangesOf: (owner: Owner) => readonly SlotRange[]) {
    this.#rangesOf = rangesOf;
  }

  add(owner: Owner): string | undefined {
    const wanted = this.#rangesOf(owner);
    if (wanted.length === 0) return 'a sticky consumer must name at least one hash range';
    const invalid = wanted.find(({ start, end }) => start < 0 || start > end || end >= KEY_SLOTS);
    if (invalid) return `[${invalid.start}, ${invalid.end}] is not a hash range within [0, ${KEY_SLOTS - 1}]`;
    const ranges = [...this.#ranges, ...wanted.map(({ start, end }) => ({ start, end, owner }))];
    ranges.sort((left, right) => left.start - right.start);
    for (const [index, range] of ranges.entries()) {
      const next = ranges[index + 1];
      if (next && next.start <= range.end)
        return `the hash ranges [${range.start}, ${range.end}] and [${next.start}, ${next.end}] overlap`;
    }
    this.#ranges = ranges;
    return undefined;
  }

  remove(owner: Owner): void {
    this.#ranges = this.#ranges.filter((range) => range.owner !== owner);
  }

  slotOf(hash: number): number {
    return hash % KEY_SLOTS;
  }

  ownerOf(slot: number): Owner | undefined {
    const range = this.#ranges[firstEndingFrom(this.#ranges, slot)];
    return range && range.start <= slot ? range.owner : undefined;
  }
}

/** Consistent hashing: a join or a leave moves only that owner's keys, and a name that returns gets its keys back. */
export class HashRing<Owner extends { readonly name: string }> implements KeyOwners<Owner> {
  readonly #hash: (text: string) => number;
  /** Tells apart owners that have the same name. */
  readonly #labels = new Map<Owner, string>();
  /** Of equal points the oldest comes first, and wins. */
  #points: OwnedRange<Owner>[] = [];

  constructor(hash: (text: string) => number) {
    this.#hash = hash;
  }

  add(owner: Owner): undefined {
    const taken = new Set(this.#labels.values());
    let twin = 0;
    while (taken.has(`${owner.name}\0${twin}`)) twin++;
    const label = `${owner.name}\0${twin}`;
    this.#labels.set(owner, label);
    for (let point = 0; point < RING_POINTS_PER_OWNER; point++) {
      const slot = this.slotOf(this.#hash(`${label}\0${point}`));
      this.#points.push({ start: slot, end: slot, owner });
    }
    this.#points.sort((left, right) => left.end - right.end);
  }

  remove(owner: Owner): void {
    this.#labels.delete(owner);
    this.#points = this.#points.filter((point) => point.owner !== owner);
  }

  slotOf(hash: number): number {
    return 1 + (hash % (KEY_SLOTS - 1));
  }

  ownerOf(slot: number): Owner | undefined {
    return (this.#points[firstEndingFrom(this.#points, slot)] ?? this.#points[0])?.owner;
  }
}
