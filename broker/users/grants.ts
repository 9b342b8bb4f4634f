import type { ChangeSignal } from './change-signal.ts';
import { NamePattern } from './name-pattern.ts';
import { type Patterns, permissionKey, type StoredPermission } from './user-records.ts';
import type { Operation } from './users.ts';

export interface Grant extends Readonly<Record<Operation, NamePattern>> {
  readonly patterns: Patterns;
}

function grantOf({ configure, write, read }: Patterns): Grant {
  return {
    patterns: { configure, write, read },
    configure: new NamePattern(configure),
    write: new NamePattern(write),
    read: new NamePattern(read),
  };
}

export const EVERYTHING = grantOf({ configure: '.*', write: '.*', read: '.*' });

export type Place = Pick<StoredPermission, 'user' | 'virtualHost'>;

/** The stored permissions, in memory. */
export class Grants {
  /** By user, then by virtual host. */
  readonly #grants = new Map<string, Map<string, Grant | null>>();
  /** By metadata key, from which the names cannot be read. */
  readonly #places = new Map<string, Place>();
  readonly #changed: ChangeSignal;

  constructor(changed: ChangeSignal) {
    this.#changed = changed;
  }

  get(user: string, virtualHost: string): Grant | null | undefined {
    return this.#grants.get(user)?.get(virtualHost);
  }

  virtualHostsOf(user: string): string[] {
    return [...(this.#grants.get(user)?.keys() ?? [])];
  }

  keysOf(user: string): string[] {
    return this.virtualHostsOf(user).map((virtualHost) => permissionKey(user, virtualHost));
  }

  keysWhere(isWanted: (place: Place) => boolean): string[] {
    return [...this.#places].flatMap(([key, place]) => (isWanted(place) ? [key] : []));
  }

  set({ user, virtualHost, patterns }: StoredPermission): void {
    const grants = this.#grants.get(user) ?? new Map<string, Grant | null>();
    this.#grants.set(user, grants.set(virtualHost, patterns && grantOf(patterns)));
    this.#places.set(permissionKey(user, virtualHost), { user, virtualHost });
    this.#changed.raise();
  }

  delete(key: string): void {
    const place = this.#places.get(key);
    if (place === undefined) return;
    this.#places.delete(key);
    this.#changed.raise();
    const grants = this.#grants.get(place.user);
    if (grants?.delete(place.virtualHost) && grants.size === 0) this.#grants.delete(place.user);
  }

  replaceAll(permissions: readonly StoredPermission[]): void {
    this.#grants.clear();
    this.#places.clear();
    this.#changed.raise();
    for (const permission of permissions) this.set(permission);
  }
}
