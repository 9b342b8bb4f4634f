export type ResourceType = 'topic' | 'group' | 'transactional-id' | 'cluster' | 'delegation-token' | 'user';

/** Kafka's operations, which every protocol's use of a topic is put in terms of. */
export type AclOperation =
  | 'all'
  | 'read'
  | 'write'
  | 'create'
  | 'delete'
  | 'alter'
  | 'describe'
  | 'cluster-action'
  | 'describe-configs'
  | 'alter-configs'
  | 'idempotent-write'
  | 'create-tokens'
  | 'describe-tokens'
  | 'two-phase-commit';

export interface Resource {
  readonly type: ResourceType;
  readonly name: string;
  /** A topic's. ACLs name only the topics of the default one. */
  readonly namespace?: string;
}

export const CLUSTER: Resource = { type: 'cluster', name: 'kafka-cluster' };
/** As a literal resource name, as a host, and after `User:`. */
export const WILDCARD = '*';

/** One of Kafka's access rules. */
export interface Acl {
  readonly resourceType: ResourceType;
  readonly resourceName: string;
  readonly patternType: 'literal' | 'prefixed';
  /** `User:` and a name. */
  readonly principal: string;
  /** A client's IP address. */
  readonly host: string;
  readonly operation: AclOperation;
  readonly permission: 'allow' | 'deny';
}

/** A rule that cannot be stored. The message says why, and is fit for the client. */
export class InvalidAclError extends Error {
  override readonly name = 'InvalidAclError';
}

/** Reads come from memory. A change is stored, and holds on every broker, when it resolves. */
export interface Acls {
  list(): Acl[];
  /** The rules that name this user, or every user. Given a resource's name, it may leave out those that do not apply to it. */
  of(user: string, resourceName?: string): readonly Acl[];
  /** One that exists is no error. Rejects with `InvalidAclError`. */
  add(acl: Acl): Promise<void>;
  /** One that does not exist is no error. */
  remove(acl: Acl): Promise<void>;
  /** Returns the way to stop. */
  onChanged(listener: () => void): () => void;
}
