import { randomUUID } from 'node:crypto';
import { ChangeQueue } from '../../storage/change-queue.ts';
import { untilNoConflict } from '../../storage/metadata/conflicts.ts';
import { putJson } from '../../storage/metadata/json.ts';
import type { MetadataStore, MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import { type Definitions, singleNodeDefinitions } from '../definitions.ts';
import { hashingQueue } from './hashing-queue.ts';
import { isPassword, NO_PASSWORD } from './passwords.ts';
import { deriveCredential, type ScramAlgorithm, type ScramCredential } from './scram.ts';
import { ScramDecoys } from './scram-decoys.ts';
import { checkPatterns, checkUser } from './user-checks.ts';
import { UserMirror } from './user-mirror.ts';
import {
  GUEST_DELETED,
  PERMISSIONS,
  PERMISSIONS_REVISION,
  permissionKey,
  type StoredPermission,
  USERS,
  userKey,
} from './user-records.ts';
import { GUEST, InvalidUserError, type Operation, type Permission, type User, type Users } from './users.ts';

/** Each but the last lost a race to another broker's change. */
const MAX_ATTEMPTS = 100;

function deletion(key: string): MetadataWrite {
  return { type: 'delete', key };
}

function nextRevision(ifVersion?: number): MetadataWrite {
  return { type: 'put', key: PERMISSIONS_REVISION, value: Buffer.alloc(0), ifVersion };
}

/** Resolves to the keys that it changed. */
type Change = () => Promise<readonly string[]>;

/**
 * Keeps users and permissions in the metadata store. Changes are seen once they are stored, and by every broker once they
 * resolve. A permission is put on condition that its user exists, and a user is deleted on condition that no permission
 * has been put since they were listed, so brokers that race leave no permission without a user.
 */
export class UserStore implements Users {
  readonly #metadata: MetadataStore;
  readonly #definitions: Definitions;
  readonly #changes = new ChangeQueue();
  readonly #mirror: UserMirror;
  readonly #decoys: ScramDecoys;
  readonly #guestCredentials: Partial<Record<ScramAlgorithm, Promise<ScramCredential>>> = {};

  private constructor(metadata: MetadataStore, definitions: Definitions) {
    this.#metadata = metadata;
    this.#definitions = definitions;
    this.#mirror = new UserMirror(metadata);
    this.#decoys = new ScramDecoys(metadata);
  }

  /** Follows other brokers' changes for as long as `definitions` runs. */
  static async open(metadata: MetadataStore, definitions = singleNodeDefinitions): Promise<UserStore> {
    const store = new UserStore(metadata, definitions);
    const [changes, mirror] = [store.#changes, store.#mirror];
    const refreshUser = (key: string): Promise<void> => changes.addition(key, key, () => mirror.refreshUser(key));
    await definitions.follow(USERS, { load: () => changes.exclusive(() => mirror.loadUsers()), refresh: refreshUser });
    // The built-in `guest` has no key under `users` whose deletion could be heard of.
    await definitions.follow('', {
      load: () => refreshUser(userKey(GUEST)),
      refresh: async (key) => (key === GUEST_DELETED ? refreshUser(userKey(GUEST)) : undefined),
    });
    await definitions.follow(PERMISSIONS, {
      load: async () => void (await changes.exclusive(() => mirror.completePermissions())),
      refresh: (key) => changes.addition(key, key, () => mirror.refreshPermission(key)),
    });
    return store;
  }

  list(): User[] {
    return [...this.#mirror.users.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  get(name: string): User | undefined {
    return this.#mirror.users.get(name);
  }

  idOf(name: string): string | undefined {
    return this.#mirror.idOf(name);
  }

  put({ name, password, tags }: User): Promise<void> {
    return this.update(name, (replaced) => {
      // RabbitMQ's tools change a user's tags by putting it back with its hash.
      const isSame = !password.scram && password.hash !== '' && password.hash === replaced?.password.hash;
      return { password: isSame ? { ...password, scram: replaced.password.scram } : password, tags };
    });
  }

  update(name: string, change: (user: User | undefined) => Omit<User, 'name'>): Promise<void> {
    const key = userKey(name);
    return this.#add(key, key, async () => {
      const { user: replaced, checks } = await this.#mirror.readUser(key);
      const { password, tags } = change(replaced);
      const { algorithm, hash, scram } = password;
      const user = {
        name,
        password: { algorithm, hash, ...(scram?.length ? { scram } : {}) },
        tags: [...new Set(tags)],
      };
      checkUser(user);
      const stored = { ...user, id: replaced ? replaced.id : randomUUID() };
      await this.#metadata.commit([...checks, putJson(key, stored)]);
      this.#mirror.setUser(key, stored);
      return [key];
    });
  }

  async scramCredential(name: string, algorithm: ScramAlgorithm): Promise<ScramCredential> {
    // Made for every name, so that the answer takes as long for one as for another.
    const decoy = await this.#decoys.of(name, algorithm);
    const stored = this.get(name)?.password ?? NO_PASSWORD;
    const credential = stored.scram?.find((each) => each.algorithm === algorithm);
    if (credential || name !== GUEST || stored.scram || !isPassword(stored, GUEST)) return credential ?? decoy;
    // The built-in `guest` is given its credentials only when they are asked for, to keep hashing out of start-up.
    this.#guestCredentials[algorithm] ??= hashingQueue.run(GUEST, () => deriveCredential(decoy, GUEST));
    return this.#guestCredentials[algorithm];
  }

  delete(name: string): Promise<boolean> {
    const key = userKey(name);
    return this.#remove(async (revision) => {
      if ((await this.#mirror.readUser(key)).user === undefined) return [];
      const permissionKeys = this.#mirror.grants.keysOf(name);
      const writes = [key, ...permissionKeys].map(deletion);
      await this.#commitRevision(name === GUEST ? [...writes, putJson(GUEST_DELETED, true)] : writes, revision);
      if (name === GUEST) this.#mirror.hasBuiltInGuest = false;
      for (const each of permissionKeys) this.#mirror.grants.delete(each);
      this.#mirror.setUser(key, undefined);
      return [key, ...permissionKeys];
    });
  }

  onDeleted(listener: (name: string) => void): () => void {
    this.#mirror.deletionListeners.add(listener);
    return () => this.#mirror.deletionListeners.delete(listener);
  }

  onChanged(listener: () => void): () => void {
    return this.#mirror.changed.listen(listener);
  }

  permission(user: string, virtualHost: string): Permission | undefined {
    const grant = this.#mirror.grant(user, virtualHost);
    return grant ? { user, virtualHost, ...grant.patterns } : undefined;
  }

  hasPermissions(user: string): boolean {
    return this.#mirror.isBuiltIn(user) || this.#mirror.grants.keysOf(user).length > 0;
  }

  virtualHostsOf(user: string): string[] {
    return this.#mirror.grants.virtualHostsOf(user);
  }

  listPermissions(virtualHosts: readonly string[]): Permission[] {
    return this.list().flatMap(({ name }) => virtualHosts.flatMap((host) => this.permission(name, host) ?? []));
  }

  putPermission({ user, virtualHost, configure, write, read }: Permission): Promise<void> {
    const patterns = { configure, write, read };
    return this.#add(permissionKey(user, virtualHost), userKey(user), async () => {
      const { user: holder, checks } = await this.#mirror.readUser(userKey(user));
      if (holder === undefined) throw new InvalidUserError(`there is no user ${JSON.stringify(user)}`);
      checkPatterns(patterns);
      return this.#storePermission({ user, virtualHost, patterns }, checks);
    });
  }

  deletePermission(user: string, virtualHost: string): Promise<boolean> {
    return this.#remove(async (revision) => {
      if (!this.#mirror.grant(user, virtualHost)) return [];
      if (!this.#mirror.isBuiltIn(user)) return this.#deletePermissions([permissionKey(user, virtualHost)], revision);
      return this.#storePermission({ user, virtualHost, patterns: null }, [], revision);
    });
  }

  async forgetVirtualHosts(isGone: (virtualHost: string) => boolean): Promise<void> {
    await this.#remove(async (revision) => {
      const stale = this.#mirror.grants.keysWhere(({ virtualHost }) => isGone(virtualHost));
      return stale.length === 0 ? [] : this.#deletePermissions(stale, revision);
    });
  }

  allows(user: string, virtualHost: string, operation: Operation, name: string): boolean {
    return this.#mirror.grant(user, virtualHost)?.[operation].matches(name) ?? false;
  }

  async #add(subject: string, needed: string, change: Change): Promise<void> {
    await this.#definitions.announce(
      await this.#changes.addition(subject, needed, () => untilNoConflict(MAX_ATTEMPTS, change)),
    );
  }

  /** `change` sees all the permissions of `revision`. Resolves to whether it changed anything. */
  async #remove(change: (revision: number) => ReturnType<Change>): Promise<boolean> {
    const attempt: Change = async () => change(await this.#mirror.completePermissions());
    const keys = await this.#changes.exclusive(() => untilNoConflict(MAX_ATTEMPTS, attempt));
    if (keys.length > 0) await this.#definitions.announce(keys);
    return keys.length > 0;
  }

  async #commitRevision(writes: readonly MetadataWrite[], ifRevision: number | undefined): Promise<void> {
    await this.#metadata.commit([...writes, nextRevision(ifRevision)]);
    if (this.#mirror.revision !== undefined) this.#mirror.revision++;
  }

  async #storePermission(
    stored: StoredPermission,
    checks: readonly MetadataWrite[],
    ifRevision?: number,
  ): ReturnType<Change> {
    const key = permissionKey(stored.user, stored.virtualHost);
    await this.#commitRevision([...checks, putJson(key, stored)], ifRevision);
    this.#mirror.grants.set(stored);
    return [key];
  }

  async #deletePermissions(keys: readonly string[], ifRevision: number): ReturnType<Change> {
    await this.#commitRevision(keys.map(deletion), ifRevision);
    for (const key of keys) this.#mirror.grants.delete(key);
    return keys;
  }
}
