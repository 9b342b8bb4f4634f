import type { Acl } from '../../../broker/acls/acls.ts';
import { mapInWaves, type Status, statusOf } from '../admin/items.ts';
import { clusterDenial } from '../authorization.ts';
import { Pacer } from '../pacer.ts';
import { Refusal, refusalForChange } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../wire/schema.ts';
import { type CodedAcl, coded, PATTERN_CODES } from './codes.ts';
import { FILTER, matcherFor } from './filter.ts';

export const DeleteAcls = defineApi({
  name: 'DeleteAcls',
  key: 31,
  versions: '1-3',
  flexibleVersions: '2+',
  request: { filters: array('0+', FILTER) },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    filterResults: array('0+', {
      errorCode: int16('0+'),
      errorMessage: string('0+', { nullable: '0+' }),
      matchingAcls: array('0+', {
        errorCode: int16('0+'),
        errorMessage: string('0+', { nullable: '0+' }),
        resourceType: int8('0+'),
        resourceName: string('0+'),
        patternType: int8('1+', { default: PATTERN_CODES.literal }),
        principal: string('0+'),
        host: string('0+'),
        operation: int8('0+'),
        permissionType: int8('0+'),
      }),
    }),
  },
});

/** Trying a filter on this many rules takes about as long as serving one partition. */
const RULES_PER_PACED_ITEM = 50;

async function remove(acl: Acl, context: RequestContext): Promise<Status & CodedAcl> {
  const { broker, connection, principal } = context;
  const outcome = await broker.acls.remove(acl).then(
    () => connection.logger.info({ user: principal.name, acl }, 'deleted an ACL'),
    (error) => refusalForChange(error, broker.ownership),
  );
  return { ...statusOf(outcome, context, { api: DeleteAcls.name }), ...coded(acl) };
}

/** A rule is listed under the first filter that matches it, so that a short request cannot ask for a vast response. */
export const deleteAclsHandler = defineHandler(DeleteAcls, async ({ filters }, context) => {
  const denied = clusterDenial(context, 'alter');
  const left = new Set(denied ? [] : context.broker.acls.list());
  const pacer = new Pacer();
  const filterResults = [];
  for (const filter of filters) {
    await pacer.step(1 + left.size / RULES_PER_PACED_ITEM);
    const matches = denied ?? matcherFor(filter);
    const doomed = matches instanceof Refusal ? [] : [...left].filter(matches);
    for (const acl of doomed) left.delete(acl);
    const matchingAcls = await mapInWaves(doomed, (acl) => remove(acl, context));
    filterResults.push({ ...statusOf(matches, context, { api: DeleteAcls.name }), matchingAcls });
  }
  return { filterResults };
});
