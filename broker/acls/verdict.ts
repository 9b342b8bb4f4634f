import { type Acl, type AclOperation, type Resource, WILDCARD } from './acls.ts';

/** What a rule that allows something also allows. A rule that denies implies nothing. */
const IMPLIED_BY: Partial<Record<AclOperation, readonly AclOperation[]>> = {
  describe: ['read', 'write', 'delete', 'alter'],
  'describe-configs': ['alter-configs'],
};

function names({ patternType, resourceName }: Acl, name: string): boolean {
  return patternType === 'prefixed'
    ? name.startsWith(resourceName)
    : resourceName === name || resourceName === WILDCARD;
}

/** Whether the rule speaks of this operation on some resource of this type, from this host. */
export function concerns(acl: Acl, host: string | undefined, operation: AclOperation, type: Resource['type']): boolean {
  if (acl.resourceType !== type || (acl.host !== WILDCARD && acl.host !== host)) return false;
  if (acl.operation === operation || acl.operation === 'all') return true;
  return acl.permission === 'allow' && IMPLIED_BY[operation]?.includes(acl.operation) === true;
}

/** As in Kafka, one denial outweighs any number of grants. Undefined if no rule applies. */
export function verdictOf(
  acls: Iterable<Acl>,
  host: string | undefined,
  operation: AclOperation,
  { type, name }: Resource,
): Acl['permission'] | undefined {
  let verdict: Acl['permission'] | undefined;
  for (const acl of acls) {
    if (!concerns(acl, host, operation, type) || !names(acl, name)) continue;
    if (acl.permission === 'deny') return 'deny';
    verdict = 'allow';
  }
  return verdict;
}
