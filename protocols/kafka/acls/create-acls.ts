import { InvalidAclError } from '../../../broker/acls/acls.ts';
import { mapInWaves, statusOf } from '../admin/items.ts';
import { clusterDenial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal, refusalForChange } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import { array, defineApi, int8, int16, int32, type RequestOf, string } from '../wire/schema.ts';
import { nameOf, OPERATION_CODES, PATTERN_CODES, PERMISSION_CODES, RESOURCE_CODES } from './codes.ts';

export const CreateAcls = defineApi({
  name: 'CreateAcls',
  key: 30,
  versions: '1-3',
  flexibleVersions: '2+',
  request: {
    creations: array('0+', {
      resourceType: int8('0+'),
      resourceName: string('0+'),
      resourcePatternType: int8('1+', { default: PATTERN_CODES.literal }),
      principal: string('0+'),
      host: string('0+'),
      operation: int8('0+'),
      permissionType: int8('0+'),
    }),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    results: array('0+', { errorCode: int16('0+'), errorMessage: string('0+', { nullable: '0+' }) }),
  },
});

type Creation = RequestOf<typeof CreateAcls>['creations'][number];

const VAGUE = new Refusal(
  ErrorCode.InvalidRequest,
  'an ACL must have one known resource type, pattern type, operation and permission type',
);

async function create(creation: Creation, context: RequestContext): Promise<Refusal | undefined> {
  const { resourceName, principal, host } = creation;
  const resourceType = nameOf(RESOURCE_CODES, creation.resourceType);
  const patternType = nameOf(PATTERN_CODES, creation.resourcePatternType);
  const operation = nameOf(OPERATION_CODES, creation.operation);
  const permission = nameOf(PERMISSION_CODES, creation.permissionType);
  if (!resourceType || !patternType || !operation || !permission) return VAGUE;
  const acl = { resourceType, resourceName, patternType, principal, host, operation, permission };
  try {
    await context.broker.acls.add(acl);
    context.connection.logger.info({ user: context.principal.name, acl }, 'created an ACL');
    return undefined;
  } catch (error) {
    if (error instanceof InvalidAclError) return new Refusal(ErrorCode.InvalidRequest, error.message);
    return refusalForChange(error, context.broker.ownership);
  }
}

export const createAclsHandler = defineHandler(CreateAcls, async ({ creations }, context) => {
  const denied = clusterDenial(context, 'alter');
  const results = await mapInWaves(creations, async (creation) =>
    statusOf(denied ?? (await create(creation, context)), context, { api: CreateAcls.name }),
  );
  return { results };
});
