import type { Logger } from '../storage/logger.ts';
import type { Acl, AclOperation, Acls, Resource, ResourceType } from './acls/acls.ts';
import { concerns, verdictOf } from './acls/verdict.ts';
import { virtualHostOf } from './topics/namespace.ts';
import { DEFAULT_NAMESPACE } from './topics/topics.ts';
import { PasswordChecker } from './users/password-checker.ts';
import { GUEST, type Operation, type Users } from './users/users.ts';

export interface Principal {
  readonly name: string;
  /** The client's IP address, for the ACLs that name one. */
  readonly host?: string;
}

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

export interface ClientOrigin {
  readonly isLoopback: boolean;
  readonly remote?: { readonly host: string };
  /** Is told why `guest` is shut out, since the client hears only that its login was refused. */
  readonly logger?: Logger;
}

/** The one place that decides who a client is and what it may do, for every protocol. */
export interface Access {
  /** Whether `guest` and anonymous clients are let in from anywhere. */
  readonly isOpenToAll: boolean;
  /**
   * Who the client is, or undefined if it is refused. Without credentials it asks to be let in anonymously. Rejects with
   * `TooManyLoginsError` if the password could not be checked.
   */
  authenticate(origin: ClientOrigin, credentials?: Credentials): Promise<Principal | undefined>;
  /** For a client that has proved by other means, such as a certificate, that it is this user. */
  admit(origin: ClientOrigin, username: string): Principal | undefined;
  /** Whether the client has any permission in the virtual host. */
  admits(principal: Principal, virtualHost: string): boolean;
  /** For queues and exchanges. Cheap enough to ask for every message, and never out of date. */
  allows(principal: Principal, virtualHost: string, operation: Operation, name: string): boolean;
  /**
   * For topics, groups, transactional ids and the cluster, through whichever protocol. An administrator may do
   * everything. Anyone else needs an ACL or a permission that allows it, and no ACL that denies it.
   */
  may(principal: Principal, operation: AclOperation, resource: Resource): boolean;
  /**
   * As `may`, for a topic that is reached through a queue or an exchange. Where anonymous clients are let in, the user
   * could reach it as one of them, so only an ACL that denies counts.
   */
  mayIndirectly(principal: Principal, operation: AclOperation, resource: Resource): boolean;
  /** Whether there could be a topic of the default namespace that it may write to. */
  mayWriteSomeTopic(principal: Principal): boolean;
  /** Whether `may` holds for every resource and operation: for an administrator, and for an anonymous client. */
  isUnrestricted(principal: Principal): boolean;
  /** Calls back after a change to users, permissions or ACLs, on whichever broker. Returns the way to stop. */
  onChanged(listener: () => void): () => void;
}

export interface AccessOptions {
  /** `guest` and anonymous clients are let in from beyond loopback too. */
  readonly allowAnonymous: boolean;
  /** `guest` and anonymous clients are not let in even from loopback. */
  readonly requireLogin?: boolean;
  /** The broker listens beyond loopback, so its local clients must log in too, though they may as `guest`. */
  readonly isExposed?: boolean;
}

/** A client that has not logged in. It is no user, and is told from `guest` by identity. */
export const ANONYMOUS: Principal = { name: GUEST };

/** Stands for the names that no rule spells out. */
const UNNAMED = '\0';

const ANY: readonly Operation[] = ['configure', 'write', 'read'];
const CONFIGURE: readonly Operation[] = ['configure'];

/** The patterns of a permission, of which one must match the resource's name. */
const PATTERNS: Partial<Record<ResourceType, Partial<Record<AclOperation, readonly Operation[]>>>> = {
  topic: {
    read: ['read'],
    write: ['write'],
    create: CONFIGURE,
    delete: CONFIGURE,
    alter: CONFIGURE,
    'alter-configs': CONFIGURE,
    describe: ANY,
    'describe-configs': ANY,
  },
  group: { read: ['read'], delete: CONFIGURE, 'alter-configs': CONFIGURE, describe: ANY, 'describe-configs': ANY },
  'transactional-id': { write: ['write'], describe: ANY },
};

export function createAccess(users: Users, acls: Acls, options: AccessOptions): Access {
  const { allowAnonymous, requireLogin, isExposed } = options;
  const passwords = new PasswordChecker(users);
  const isBarred = ({ isLoopback, logger }: ClientOrigin, name: string): boolean => {
    if (name !== GUEST || allowAnonymous || (isLoopback && !requireLogin)) return false;
    logger?.warn({}, requireLogin ? '--require-login shuts out guest' : 'guest may log in from loopback only');
    return true;
  };
  const admit = (origin: ClientOrigin, name: string): Principal | undefined => {
    if (!users.get(name) || isBarred(origin, name)) return undefined;
    const { remote } = origin;
    return remote ? { name, host: remote.host } : { name };
  };
  const isUnrestricted = (principal: Principal): boolean =>
    principal === ANONYMOUS || users.get(principal.name)?.tags.includes('administrator') === true;
  const verdictOn = (
    { name, host }: Principal,
    operation: AclOperation,
    resource: Resource,
  ): Acl['permission'] | undefined =>
    (resource.namespace ?? DEFAULT_NAMESPACE) === DEFAULT_NAMESPACE
      ? verdictOf(acls.of(name, resource.name), host, operation, resource)
      : undefined;
  const letsAnonymousIn = allowAnonymous || (!requireLogin && !isExposed);
  const access: Access = {
    isOpenToAll: allowAnonymous,
    async authenticate(origin, credentials) {
      if (!credentials) return allowAnonymous || (origin.isLoopback && letsAnonymousIn) ? ANONYMOUS : undefined;
      const { username, password } = credentials;
      // No user has the empty name. A quicker refusal would tell a remote client that it has guessed guest's password.
      const name = isBarred(origin, username) ? '' : username;
      return (await passwords.check(origin.remote?.host ?? '', name, password)) ? admit(origin, name) : undefined;
    },
    admit,
    admits: (principal, virtualHost) =>
      principal === ANONYMOUS || users.permission(principal.name, virtualHost) !== undefined,
    allows: (principal, virtualHost, operation, name) =>
      principal === ANONYMOUS || users.allows(principal.name, virtualHost, operation, name),
    may(principal, operation, resource) {
      if (principal === ANONYMOUS) return true;
      const { name } = principal;
      const tags = users.get(name)?.tags;
      if (!tags || tags.includes('administrator')) return tags !== undefined;
      const { type, namespace = DEFAULT_NAMESPACE } = resource;
      const verdict = verdictOn(principal, operation, resource);
      if (verdict) return verdict === 'allow';
      if (type === 'cluster') return tags.includes('monitoring') && operation.startsWith('describe');
      const virtualHost = virtualHostOf(namespace, () => users.virtualHostsOf(name));
      const matches = (pattern: Operation): boolean => users.allows(name, virtualHost, pattern, resource.name);
      return PATTERNS[type]?.[operation]?.some(matches) ?? false;
    },
    mayIndirectly: (principal, operation, resource) =>
      letsAnonymousIn
        ? isUnrestricted(principal) || verdictOn(principal, operation, resource) !== 'deny'
        : access.may(principal, operation, resource),
    mayWriteSomeTopic(principal) {
      const { name, host } = principal;
      if (isUnrestricted(principal)) return true;
      if (!users.get(name)) return false;
      const isOpen = (topic: string): boolean =>
        verdictOf(acls.of(name, topic), host, 'write', { type: 'topic', name: topic }) !== 'deny';
      if (users.permission(name, virtualHostOf(DEFAULT_NAMESPACE))?.write && isOpen(UNNAMED)) return true;
      const grants = acls.of(name).filter((acl) => acl.permission === 'allow' && concerns(acl, host, 'write', 'topic'));
      return grants.some(({ patternType, resourceName }) =>
        isOpen(patternType === 'prefixed' ? resourceName + UNNAMED : resourceName),
      );
    },
    isUnrestricted,
    onChanged(listener) {
      const stops = [users.onChanged(listener), acls.onChanged(listener)];
      return () => {
        for (const stop of stops) stop();
      };
    },
  };
  return access;
}
