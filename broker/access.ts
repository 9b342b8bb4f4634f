import { isPassword, NO_PASSWORD } from './users/passwords.ts';
import { GUEST, type Operation, type Users } from './users/users.ts';

export interface Principal {
  readonly name: string;
}

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

export interface ClientOrigin {
  readonly isLoopback: boolean;
}

/** The one place that decides who a client is and what it may do, for every protocol. */
export interface Access {
  /** Who the client is, or undefined if it is refused. Without credentials it asks to be let in anonymously. */
  authenticate(origin: ClientOrigin, credentials?: Credentials): Promise<Principal | undefined>;
  /** Whether the client has any permission in the virtual host. */
  admits(principal: Principal, virtualHost: string): boolean;
  /** Cheap enough to ask for every message, and never out of date. */
  allows(principal: Principal, virtualHost: string, operation: Operation, name: string): boolean;
}

/** A client of a protocol that has no login. It is no user, and is told from `guest` by identity. */
const ANONYMOUS: Principal = { name: GUEST };

/** `guest` and anonymous clients are let in from loopback only, unless `allowAnonymous` is set. */
export function createAccess(users: Users, allowAnonymous: boolean): Access {
  return {
    async authenticate(origin, credentials) {
      const name = credentials?.username ?? GUEST;
      if (name === GUEST && !origin.isLoopback && !allowAnonymous) return undefined;
      if (!credentials) return ANONYMOUS;
      return isPassword(users.get(name)?.password ?? NO_PASSWORD, credentials.password) ? { name } : undefined;
    },
    admits: (principal, virtualHost) =>
      principal === ANONYMOUS || users.permission(principal.name, virtualHost) !== undefined,
    allows: (principal, virtualHost, operation, name) =>
      principal === ANONYMOUS || users.allows(principal.name, virtualHost, operation, name),
  };
}
