import { metadataKey } from '../../storage/metadata/keys.ts';
import type { Operation, User } from './users.ts';

export const USERS = 'users';
export const PERMISSIONS = 'permissions';
/** Present once the built-in `guest` has been deleted. A later user of that name has no permission but those it is given. */
export const GUEST_DELETED = 'guest-deleted';
/** Empty, and put with every change to permissions, so that its version tells whether a list of them is complete. */
export const PERMISSIONS_REVISION = 'permissions-revision';
/** Random bytes from which unknown users' SCRAM salts are made. Put at the first SCRAM login. */
export const DECOY_SECRET = 'scram-decoy-secret';

export type Patterns = Readonly<Record<Operation, string>>;

export interface StoredUser extends User {
  /** Tells a user from an earlier one of the same name. The built-in `guest` has none, and old records may lack it. */
  readonly id?: string;
}

export interface StoredPermission {
  readonly user: string;
  readonly virtualHost: string;
  /** Null takes away what the built-in `guest` has without it. */
  readonly patterns: Patterns | null;
}

export function userKey(name: string): string {
  return metadataKey(USERS, name);
}

export function permissionKey(user: string, virtualHost: string): string {
  return metadataKey(PERMISSIONS, JSON.stringify([user, virtualHost]));
}
