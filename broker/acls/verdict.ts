import { SocketAddress } from 'node:net';
import { type Acl, type AclOperation, type Resource, WILDCARD } from './acls.ts';

/** What a rule that allows something also allows. A rule that denies implies nothing. */
const IMPLIED_BY: Partial<Record<AclOperation, readonly AclOperation[]>> = {
  describe: ['read', 'write', 'delete', 'alter'],
  'describe-configs': ['alter-configs'],
};

export function appliesTo({ patternType, resourceName }: Acl, name: string): boolean {
  return patternType === 'prefixed'
    ? name.startsWith(resourceName)
    : resourceName === name || resourceName === WILDCARD;
}

const shortHosts = new WeakMap<Acl, string>();

/** Kafka's users write `::1` as Java does, `0:0:0:0:0:0:0:1`. */
function isForHost(acl: Acl, host: string | undefined): boolean {
  if (acl.host === WILDCARD || acl.host === host) return true;
  if (!acl.host.includes(':')) return false;
  const short =
    shortHosts.get(acl) ??
    new SocketAddress({ address: acl.host, family: 'ipv6' }).address.replace(/^::ffff:(?=.*\.)/, '');
  shortHosts.set(acl, short);
  return short === host;
}

/** Whether the rule speaks of this operation on some resource of this type, from this host. */
export function concerns(acl: Acl, host: string | undefined, operation: AclOperation, type: Resource['type']): boolean {
  if (acl.resourceType !== type || !isForHost(acl, host)) return false;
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
    if (!concerns(acl, host, operation, type) || !appliesTo(acl, name)) continue;
    if (acl.permission === 'deny') return 'deny';
    verdict = 'allow';
  }
  return verdict;
}
