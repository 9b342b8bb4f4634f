import { type AclOperation, CLUSTER, type ResourceType } from '../../broker/acls/acls.ts';
import type { Topic } from '../../broker/topics/topics.ts';
import { OPERATION_CODES } from './acls/codes.ts';
import { ErrorCode } from './error-codes.ts';
import { topicById, topicByName } from './partitions.ts';
import { Refusal } from './refusal.ts';
import type { RequestContext } from './request-handler.ts';

type GuardedType = Exclude<ResourceType, 'delegation-token' | 'user'>;
type Asker = Pick<RequestContext, 'broker' | 'principal' | 'injected'>;

const DENIAL_CODES: Readonly<Record<GuardedType, ErrorCode>> = {
  topic: ErrorCode.TopicAuthorizationFailed,
  group: ErrorCode.GroupAuthorizationFailed,
  'transactional-id': ErrorCode.TransactionalIdAuthorizationFailed,
  cluster: ErrorCode.ClusterAuthorizationFailed,
};

/** The operations that Kafka reports on, for each type that a request can ask about. */
const REPORTED = {
  topic: ['read', 'write', 'create', 'delete', 'alter', 'describe', 'describe-configs', 'alter-configs'],
  group: ['read', 'delete', 'describe', 'describe-configs', 'alter-configs'],
  cluster: ['create', 'alter', 'describe', 'cluster-action', 'describe-configs', 'alter-configs', 'idempotent-write'],
} as const satisfies Partial<Record<ResourceType, readonly AclOperation[]>>;

export const OPERATIONS_NOT_ASKED = -0x80000000;

export function may({ broker, principal }: Asker, operation: AclOperation, type: GuardedType, name: string): boolean {
  return broker.access.may(principal, operation, { type, name });
}

/** A right on the cluster spares the check of each resource, which is where a test's error takes effect. */
export function mayOnCluster({ broker, principal, injected }: Asker, operation: AclOperation): boolean {
  return !injected && broker.access.may(principal, operation, CLUSTER);
}

/** Undefined if the client may. The message does not name the resource, of which the client may know only the id. */
export function denial(asker: Asker, operation: AclOperation, type: GuardedType, name: string): Refusal | undefined {
  // A test's error goes where a denial would, since every response has a place for that, and nothing is done before it.
  if (may(asker, operation, type, name)) return asker.injected?.(type, name);
  return new Refusal(
    DENIAL_CODES[type],
    `the user ${asker.principal.name} lacks the right "${operation}" on the ${type}`,
  );
}

export function clusterDenial(asker: Asker, operation: AclOperation): Refusal | undefined {
  return denial(asker, operation, 'cluster', CLUSTER.name);
}

/** The right is checked first, so that a refusal does not tell whether the topic exists. */
export function allowedTopicByName(asker: Asker, operation: AclOperation, name: string): Topic | Refusal {
  return denial(asker, operation, 'topic', name) ?? topicByName(asker.broker, name);
}

/** As in Kafka, whether an id is in use is no secret. */
export function allowedTopicById(asker: Asker, operation: AclOperation, id: string): Topic | Refusal {
  const topic = topicById(asker.broker, id);
  return topic instanceof Refusal ? topic : (denial(asker, operation, 'topic', topic.name) ?? topic);
}

/** The right to create topics is given for their names, or on the cluster for all of them. */
export function creationDenial(asker: Asker, name: string): Refusal | undefined {
  return mayOnCluster(asker, 'create') ? undefined : denial(asker, 'create', 'topic', name);
}

/** One bit for each operation that the client may do. */
export function authorizedOperations(asker: Asker, type: keyof typeof REPORTED, name: string): number {
  let bits = 0;
  for (const operation of REPORTED[type])
    if (may(asker, operation, type, name)) bits |= 1 << OPERATION_CODES[operation];
  return bits;
}

export function authorizedClusterOperations(asker: Asker): number {
  return mayOnCluster(asker, 'describe') ? authorizedOperations(asker, 'cluster', CLUSTER.name) : 0;
}
