import { type Acl, WILDCARD } from './acls.ts';

/** One principal's rules, kept so that the cost of a check does not grow with their number. */
export class RuleIndex {
  readonly #byResourceName = new Map<string, Set<Acl>>();
  /** How many rules have a prefix of each length. */
  readonly #prefixLengths = new Map<number, number>();

  get isEmpty(): boolean {
    return this.#byResourceName.size === 0;
  }

  add(acl: Acl): void {
    this.#byResourceName.set(acl.resourceName, (this.#byResourceName.get(acl.resourceName) ?? new Set<Acl>()).add(acl));
    this.#countPrefix(acl, 1);
  }

  delete(acl: Acl): void {
    const rules = this.#byResourceName.get(acl.resourceName);
    if (rules?.delete(acl) && rules.size === 0) this.#byResourceName.delete(acl.resourceName);
    this.#countPrefix(acl, -1);
  }

  all(): Acl[] {
    return [...this.#byResourceName.values()].flatMap((rules) => [...rules]);
  }

  /** Every rule that applies to the name, and perhaps some that do not. */
  near(name: string): Acl[] {
    const found: Acl[] = [];
    const gather = (resourceName: string): void => {
      for (const acl of this.#byResourceName.get(resourceName) ?? []) found.push(acl);
    };
    gather(name);
    gather(WILDCARD);
    for (const length of this.#prefixLengths.keys()) if (length < name.length) gather(name.slice(0, length));
    return found;
  }

  #countPrefix({ patternType, resourceName: { length } }: Acl, change: 1 | -1): void {
    if (patternType !== 'prefixed') return;
    const count = (this.#prefixLengths.get(length) ?? 0) + change;
    if (count === 0) this.#prefixLengths.delete(length);
    else this.#prefixLengths.set(length, count);
  }
}
