import { ChangeQueue } from '../../storage/change-queue.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore, MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import { NamePattern } from './name-pattern.ts';
import { hashPassword, isWellFormed } from './passwords.ts';
import { GUEST, InvalidUserError, type Operation, type Permission, type User, type Users } from './users.ts';

const USERS = 'users';
const PERMISSIONS = 'permissions';
/** Present once the built-in `guest` has been deleted. A later user of that name has no permission but those it is given. */
const GUEST_DELETED = 'guest-deleted';

/** For a user's name and for each tag. */
const MAX_NAME_BYTES = 255;
const MAX_TAGS = 64;

type Patterns = Readonly<Record<Operation, string>>;

interface StoredPermission {
  readonly user: string;
  readonly virtualHost: string;
  /** Null takes away what the built-in `guest` has without it. */
  readonly patterns: Patterns | null;
}

interface Grant extends Readonly<Record<Operation, NamePattern>> {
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

const EVERYTHING = grantOf({ configure: '.*', write: '.*', read: '.*' });

function permissionKey(user: string, virtualHost: string): string {
  return metadataKey(PERMISSIONS, JSON.stringify([user, virtualHost]));
}

function deletion(key: string): MetadataWrite {
  return { type: 'delete', key };
}

/** Throws `InvalidUserError`, as does `checkPatterns`. */
export function checkUser({ name, password, tags }: User): void {
  if ([name, ...tags].some((text) => text === '' || Buffer.byteLength(text) > MAX_NAME_BYTES)) {
    throw new InvalidUserError(`a user's name and each of its tags must have 1 to ${MAX_NAME_BYTES} bytes`);
  }
  if (tags.length > MAX_TAGS) throw new InvalidUserError(`a user may have at most ${MAX_TAGS} tags`);
  if (!isWellFormed(password)) {
    throw new InvalidUserError('the password hash is not the base64 of a 4-byte salt and a SHA-256 or SHA-512 digest');
  }
}

export function checkPatterns({ configure, write, read }: Patterns): void {
  for (const source of [configure, write, read]) new NamePattern(source).check();
}

/** Keeps users and permissions in the metadata store. Changes are seen once they are stored. */
export class UserStore implements Users {
  readonly #metadata: MetadataStore;
  readonly #changes = new ChangeQueue();
  readonly #users = new Map<string, User>();
  /** By user, then by virtual host. */
  readonly #grants = new Map<string, Map<string, Grant | null>>();
  readonly #deletionListeners = new Set<(name: string) => void>();
  #hasBuiltInGuest: boolean;

  private constructor(metadata: MetadataStore, hasBuiltInGuest: boolean) {
    this.#metadata = metadata;
    this.#hasBuiltInGuest = hasBuiltInGuest;
    if (hasBuiltInGuest)
      this.#users.set(GUEST, { name: GUEST, password: hashPassword(GUEST), tags: ['administrator'] });
  }

  static async open(metadata: MetadataStore): Promise<UserStore> {
    const store = new UserStore(metadata, !(await metadata.get(GUEST_DELETED)));
    for (const user of (await metadata.list(USERS)).map(parseJson<User>)) store.#users.set(user.name, user);
    for (const { user, virtualHost, patterns } of (await metadata.list(PERMISSIONS)).map(parseJson<StoredPermission>)) {
      store.#setGrant(user, virtualHost, patterns && grantOf(patterns));
    }
    return store;
  }

  list(): User[] {
    return [...this.#users.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  get(name: string): User | undefined {
    return this.#users.get(name);
  }

  put({ name, password, tags }: User): Promise<void> {
    const user = { name, password: { algorithm: password.algorithm, hash: password.hash }, tags: [...new Set(tags)] };
    const key = metadataKey(USERS, name);
    return this.#changes.addition(key, key, async () => {
      checkUser(user);
      await this.#metadata.commit([putJson(key, user)]);
      this.#users.set(name, user);
    });
  }

  delete(name: string): Promise<boolean> {
    return this.#changes.exclusive(async () => {
      if (!this.#users.has(name)) return false;
      const virtualHosts = [...(this.#grants.get(name)?.keys() ?? [])];
      const writes = [metadataKey(USERS, name), ...virtualHosts.map((host) => permissionKey(name, host))].map(deletion);
      await this.#metadata.commit(name === GUEST ? [...writes, putJson(GUEST_DELETED, true)] : writes);
      if (name === GUEST) this.#hasBuiltInGuest = false;
      this.#users.delete(name);
      this.#grants.delete(name);
      for (const listener of this.#deletionListeners) listener(name);
      return true;
    });
  }

  onDeleted(listener: (name: string) => void): () => void {
    this.#deletionListeners.add(listener);
    return () => this.#deletionListeners.delete(listener);
  }

  permission(user: string, virtualHost: string): Permission | undefined {
    const grant = this.#grant(user, virtualHost);
    return grant ? { user, virtualHost, ...grant.patterns } : undefined;
  }

  listPermissions(virtualHosts: readonly string[]): Permission[] {
    return this.list().flatMap(({ name }) => virtualHosts.flatMap((host) => this.permission(name, host) ?? []));
  }

  putPermission(permission: Permission): Promise<void> {
    const { user, virtualHost } = permission;
    return this.#changes.addition(permissionKey(user, virtualHost), metadataKey(USERS, user), async () => {
      if (!this.#users.has(user)) throw new InvalidUserError(`there is no user ${JSON.stringify(user)}`);
      checkPatterns(permission);
      await this.#storeGrant(user, virtualHost, grantOf(permission));
    });
  }

  deletePermission(user: string, virtualHost: string): Promise<boolean> {
    return this.#changes.exclusive(async () => {
      if (!this.#grant(user, virtualHost)) return false;
      if (this.#isBuiltIn(user)) await this.#storeGrant(user, virtualHost, null);
      else await this.#deleteGrants([[user, virtualHost]]);
      return true;
    });
  }

  forgetVirtualHosts(isGone: (virtualHost: string) => boolean): Promise<void> {
    return this.#changes.exclusive(async () => {
      const stale = [...this.#grants].flatMap(([user, grants]) =>
        [...grants.keys()].filter(isGone).map((virtualHost) => [user, virtualHost] as const),
      );
      if (stale.length > 0) await this.#deleteGrants(stale);
    });
  }

  allows(user: string, virtualHost: string, operation: Operation, name: string): boolean {
    return this.#grant(user, virtualHost)?.[operation].matches(name) ?? false;
  }

  #isBuiltIn(user: string): boolean {
    return this.#hasBuiltInGuest && user === GUEST;
  }

  #grant(user: string, virtualHost: string): Grant | null | undefined {
    const grant = this.#grants.get(user)?.get(virtualHost);
    return grant === undefined && this.#isBuiltIn(user) ? EVERYTHING : grant;
  }

  #setGrant(user: string, virtualHost: string, grant: Grant | null): void {
    this.#grants.set(user, (this.#grants.get(user) ?? new Map<string, Grant | null>()).set(virtualHost, grant));
  }

  async #storeGrant(user: string, virtualHost: string, grant: Grant | null): Promise<void> {
    const stored: StoredPermission = { user, virtualHost, patterns: grant?.patterns ?? null };
    await this.#metadata.commit([putJson(permissionKey(user, virtualHost), stored)]);
    this.#setGrant(user, virtualHost, grant);
  }

  async #deleteGrants(places: readonly (readonly [user: string, virtualHost: string])[]): Promise<void> {
    await this.#metadata.commit(places.map((place) => deletion(permissionKey(...place))));
    for (const [user, virtualHost] of places) this.#grants.get(user)?.delete(virtualHost);
  }
}
