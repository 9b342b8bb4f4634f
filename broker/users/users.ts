import type { PasswordHash } from './passwords.ts';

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
  /** Keeps the permissions of a user that it replaces. Rejects with `InvalidUserError`. */
  put(user: User): Promise<void>;
  /** Deletes the user's permissions too. Resolves to whether there was such a user. */
  delete(name: string): Promise<boolean>;
  /** Returns the way to stop. */
  onDeleted(listener: (name: string) => void): () => void;

  permission(user: string, virtualHost: string): Permission | undefined;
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
