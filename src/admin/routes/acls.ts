import { type AclOperation, CLUSTER } from '../../../broker/acls/acls.ts';
import { forbidden, notFound } from '../errors.ts';
import { paged } from '../paging.ts';
import { type Call, type Route, route } from '../route.ts';
import { pageOf } from '../schemas/common.ts';
import { Acl, AclsQuery } from '../schemas/users.ts';
import type * as Json from '../types.ts';

const role = 'management';

function checkOnCluster({ broker, principal }: Call, operation: AclOperation): void {
  if (!broker.access.may(principal, operation, CLUSTER)) {
    throw forbidden(`the user ${principal.name} may not ${operation} the cluster`);
  }
}

/** The rules that have all of these fields. */
function matching({ broker }: Call, wanted: Partial<Json.Acl>): Json.Acl[] {
  const fields = Object.entries(wanted).filter(([, value]) => value !== undefined) as [keyof Json.Acl, string][];
  return broker.acls.list().filter((acl) => fields.every(([field, value]) => acl[field] === value));
}

export const aclRoutes: readonly Route[] = [
  route(
    'GET /acls',
    {
      id: 'acls',
      role,
      summary: "Kafka's ACLs. Needs Describe on the cluster.",
      query: AclsQuery,
      answer: pageOf(Acl),
    },
    (call) => {
      checkOnCluster(call, 'describe');
      const { principal, resourceType, resourceName } = call.query;
      const acls = matching(call, { principal, resourceType, resourceName });
      const ties = ['resourceType', 'patternType', 'operation', 'host', 'permission'] as const;
      return paged(acls, call.query, ['principal', 'resourceName'], ties).page;
    },
  ),
  route(
    'POST /acls',
    { id: 'addAcl', role, summary: 'Adds one. Needs Alter on the cluster.', body: Acl, answer: Acl },
    async (call) => {
      checkOnCluster(call, 'alter');
      await call.broker.acls.add(call.body);
      call.note({ acl: call.body });
      return call.body;
    },
  ),
  route(
    'DELETE /acls',
    { id: 'removeAcl', role, summary: 'Removes one. Needs Alter on the cluster.', query: Acl },
    async (call) => {
      checkOnCluster(call, 'alter');
      if (matching(call, call.query).length === 0) throw notFound('there is no such ACL');
      await call.broker.acls.remove(call.query);
      call.note({ acl: call.query });
    },
  ),
];
