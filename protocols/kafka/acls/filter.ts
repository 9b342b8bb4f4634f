import type { Acl } from '../../../broker/acls/acls.ts';
import { appliesTo } from '../../../broker/acls/verdict.ts';
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { type Decoded, int8, string } from '../wire/schema.ts';
import { ANY, MATCH, nameOf, OPERATION_CODES, PATTERN_CODES, PERMISSION_CODES, RESOURCE_CODES } from './codes.ts';

/** Null stands for any text. */
export const FILTER = {
  resourceTypeFilter: int8('0+'),
  resourceNameFilter: string('0+', { nullable: '0+' }),
  patternTypeFilter: int8('1+', { default: PATTERN_CODES.literal }),
  principalFilter: string('0+', { nullable: '0+' }),
  hostFilter: string('0+', { nullable: '0+' }),
  operation: int8('0+'),
  permissionType: int8('0+'),
};

const UNKNOWN_CODE = new Refusal(
  ErrorCode.InvalidRequest,
  'the filter has an unknown resource type, pattern type, operation or permission type',
);

export function matcherFor(filter: Decoded<typeof FILTER>): ((acl: Acl) => boolean) | Refusal {
  const { resourceNameFilter: name, principalFilter: principal, hostFilter: host } = filter;
  const isMatch = filter.patternTypeFilter === MATCH;
  const resourceType = filter.resourceTypeFilter === ANY ? null : nameOf(RESOURCE_CODES, filter.resourceTypeFilter);
  const patternType =
    filter.patternTypeFilter === ANY || isMatch ? null : nameOf(PATTERN_CODES, filter.patternTypeFilter);
  const operation = filter.operation === ANY ? null : nameOf(OPERATION_CODES, filter.operation);
  const permission = filter.permissionType === ANY ? null : nameOf(PERMISSION_CODES, filter.permissionType);
  if ([resourceType, patternType, operation, permission].includes(undefined)) return UNKNOWN_CODE;
  return (acl) =>
    (resourceType === null || resourceType === acl.resourceType) &&
    (patternType === null || patternType === acl.patternType) &&
    (name === null || (isMatch ? appliesTo(acl, name) : name === acl.resourceName)) &&
    (principal === null || principal === acl.principal) &&
    (host === null || host === acl.host) &&
    (operation === null || operation === acl.operation) &&
    (permission === null || permission === acl.permission);
}
