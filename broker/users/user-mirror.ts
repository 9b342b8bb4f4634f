import { parseJson } from '../../storage/metadata/json.ts';
import { ABSENT, type MetadataStore, type MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import { ChangeSignal } from './change-signal.ts';
import { EVERYTHING, type Grant, Grants } from './grants.ts';
import { hashPassword } from './passwords.ts';
import {
  GUEST_DELETED,
  PERMISSIONS,
  PERMISSIONS_REVISION,
  type StoredPermission,
  type StoredUser,
  USERS,
  userKey,
} from './user-records.ts';
import { GUEST, type User } from './users.ts';

export interface UserReading {
  /** Undefined if there is no such user. */
  readonly user: StoredUser | undefined;
  /** Make a commit fail if the user has been put or deleted since. */
  readonly checks: readonly MetadataWrite[];
}

/** This broker's copy of the users and permissions. Its caller sees to it that one key's updates take turns. */
export class UserMirror {
  readonly users = new Map<string, User>();
  readonly changed = new ChangeSignal();
  readonly grants = new Grants(this.changed);
  readonly deletionListeners = new Set<(name: string) => void>();
  /** While the stored revision has this version, `grants` lacks nothing. */
  revision: number | undefined;
  hasBuiltInGuest = true;
  readonly #metadata: MetadataStore;
  readonly #identities = new Map<string, Pick<StoredUser, 'id' | 'name'>>();
  readonly #builtInGuest: StoredUser = { name: GUEST, password: hashPassword(GUEST), tags: ['administrator'] };

  constructor(metadata: MetadataStore) {
    this.#metadata = metadata;
  }

  idOf(name: string): string | undefined {
    const identity = this.#identities.get(userKey(name));
    return identity && (identity.id ?? '');
  }

  isBuiltIn(user: string): boolean {
    return this.hasBuiltInGuest && user === GUEST;
  }

  grant(user: string, virtualHost: string): Grant | null | undefined {
    const grant = this.grants.get(user, virtualHost);
    return grant === undefined && this.isBuiltIn(user) ? EVERYTHING : grant;
  }

  /** A user that has been deleted and made again since the last update counts as deleted too. */
  setUser(key: string, stored: StoredUser | undefined): void {
    this.changed.raise();
    const known = this.#identities.get(key);
    if (known !== undefined && (stored === undefined || stored.id !== known.id)) {
      this.#identities.delete(key);
      this.users.delete(known.name);
      for (const listener of this.deletionListeners) listener(known.name);
    }
    if (stored === undefined) return;
    const { id, ...user } = stored;
    this.#identities.set(key, { id, name: user.name });
    this.users.set(user.name, user);
  }

  async readUser(key: string): Promise<UserReading> {
    const entry = await this.#metadata.get(key);
    const checks: MetadataWrite[] = [{ type: 'check', key, ifVersion: entry?.version ?? ABSENT }];
    const user = entry && parseJson<StoredUser>(entry);
    if (key !== userKey(GUEST) || !(await this.#guestIsBuiltIn())) return { user, checks };
    checks.push({ type: 'check', key: GUEST_DELETED, ifVersion: ABSENT });
    return { user: user ?? this.#builtInGuest, checks };
  }

  async loadUsers(): Promise<void> {
    for (const entry of await this.#metadata.list(USERS)) this.setUser(entry.key, parseJson<StoredUser>(entry));
  }

  async refreshUser(key: string): Promise<void> {
    this.setUser(key, (await this.readUser(key)).user);
  }

  /** Reads the permissions again, unless only this broker has changed them. Resolves to their revision. */
  async completePermissions(): Promise<number> {
    const revision = (await this.#metadata.get(PERMISSIONS_REVISION))?.version ?? ABSENT;
    if (revision === this.revision) return revision;
    const permissions = (await this.#metadata.list(PERMISSIONS)).map(parseJson<StoredPermission>);
    await this.#guestIsBuiltIn();
    this.grants.replaceAll(permissions);
    this.revision = revision;
    return revision;
  }

  async refreshPermission(key: string): Promise<void> {
    const entry = await this.#metadata.get(key);
    if (entry !== undefined) return this.grants.set(parseJson<StoredPermission>(entry));
    await this.#guestIsBuiltIn();
    this.grants.delete(key);
  }

  /** Also asked before a permission is dropped: one that went with the built-in `guest` must not give way to its default. */
  async #guestIsBuiltIn(): Promise<boolean> {
    if (this.hasBuiltInGuest && (await this.#metadata.get(GUEST_DELETED))) this.hasBuiltInGuest = false;
    return this.hasBuiltInGuest;
  }
}
