import { statusOf } from '../admin/items.ts';
import { clusterDenial } from '../authorization.ts';
import { Refusal } from '../refusal.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int8, int16, int32, string } from '../wire/schema.ts';
import { type CodedAcl, coded, PATTERN_CODES } from './codes.ts';
import { FILTER, matcherFor } from './filter.ts';

export const DescribeAcls = defineApi({
  name: 'DescribeAcls',
  key: 29,
  versions: '1-3',
  flexibleVersions: '2+',
  request: FILTER,
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    errorCode: int16('0+'),
    errorMessage: string('0+', { nullable: '0+' }),
    resources: array('0+', {
      resourceType: int8('0+'),
      resourceName: string('0+'),
      patternType: int8('1+', { default: PATTERN_CODES.literal }),
      acls: array('0+', {
        principal: string('0+'),
        host: string('0+'),
        operation: int8('0+'),
        permissionType: int8('0+'),
      }),
    }),
  },
});

type Described = Pick<CodedAcl, 'resourceType' | 'resourceName' | 'patternType'> & { readonly acls: CodedAcl[] };

function byResource(acls: readonly CodedAcl[]): Described[] {
  const resources = new Map<string, Described>();
  for (const acl of acls) {
    const { resourceType, resourceName, patternType } = acl;
    const key = `${resourceType}/${patternType}/${resourceName}`;
    const resource = resources.get(key) ?? { resourceType, resourceName, patternType, acls: [] };
    resource.acls.push(acl);
    resources.set(key, resource);
  }
  return [...resources.values()];
}

export const describeAclsHandler = defineHandler(DescribeAcls, (request, context) => {
  const matches = clusterDenial(context, 'describe') ?? matcherFor(request);
  return {
    ...statusOf(matches, context, { api: DescribeAcls.name }),
    resources: matches instanceof Refusal ? [] : byResource(context.broker.acls.list().filter(matches).map(coded)),
  };
});
