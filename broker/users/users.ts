import type { PasswordHash } from './passwords.ts';
import type { ScramAlgorithm, ScramCredential } from './scram.ts';

export const GUEST = 'guest';

export interface User {
  readonly name: string;
  readonly password: PasswordHash;
  /** Such as `administrator`, `monitoring` or `impersonator`. */
  readonly tags: readonly string[];
}

export type Operation = 'configure' | 'write' | 'read';

/** For each operation, a regular expression that is searched for in a resource's name. The empty one allows nothing. */
export interface Permission extends Readonly<Record<Operation, string>> {
  readonly user: string;
  readonly virtualHost: string;
}

/** A user or a permission that cannot be stored. The message says why, and is fit for the client. */
export class InvalidUserError extends Error {
  override readonly name = 'InvalidUserError';
}

/**
 * The users of all protocols. Reads come from memory. A change is on disk when it resolves, and applies from then on to
 * open connections too.
 *
 * `guest` exists, with the password `guest`, until it is replaced or deleted. Until it is deleted, it may do everything
 * in each virtual host in which its permission has not been set or deleted.
 */
export interface Users {
  /** In the order of their names. */
  list(): User[];
  get(name: string): User | undefined;
  /** Differs from that of every earlier user of this name. It is empty for the built-in `guest` and the oldest records. */
  idOf(name: string): string | undefined;
  /**
   * Keeps the permissions of a user that it replaces, and its SCRAM credentials if it is given none and the same fast
   * hash. Rejects with `InvalidUserError`.
   */
  put(user: User): Promise<void>;
  /**
   * Puts what `change` makes of the stored user, with no other change in between. `change` may be called again, and
   * throws to refuse.
   */
  update(name: string, change: (user: User | undefined) => Omit<User, 'name'>): Promise<void>;
  /** What a SCRAM login is checked against. Where there is none, a decoy that looks like one and matches nothing. */
  scramCredential(name: string, algorithm: ScramAlgorithm): Promise<ScramCredential>;
  /** Deletes the user's permissions too. Resolves to whether there was such a user. */
  delete(name: string): Promise<boolean>;
  /** Returns the way to stop. */
  onDeleted(listener: (name: string) => void): () => void;
  /** Calls back after users or permissions may have changed. Returns the way to stop. */
  onChanged(listener: () => void): () => void;

  permission(user: string, virtualHost: string): Permission | undefined;
  /** In any virtual host. */
  hasPermissions(user: string): boolean;
  /** Those in which a permission has been set for the user. */
  virtualHostsOf(user: string): string[];
  /** Those of every user in these virtual hosts. */
  listPermissions(virtualHosts: readonly string[]): Permission[];
  /** The caller sees to it that the virtual host exists. Rejects with `InvalidUserError`. */
  putPermission(permission: Permission): Promise<void>;
  /** Resolves to whether there was such a permission. */
  deletePermission(user: string, virtualHost: string): Promise<boolean>;
  /** Deletes the permissions in virtual hosts that are gone, lest a new one of the same name inherit them. */
  forgetVirtualHosts(isGone: (virtualHost: string) => boolean): Promise<void>;
  allows(user: string, virtualHost: string, operation: Operation, name: string): boolean;
}
