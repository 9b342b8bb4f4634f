import type { Acl, AclOperation, ResourceType } from '../../../broker/acls/acls.ts';

/** In a filter, for each of the four kinds of code. */
export const ANY = 1;
/** The pattern type of a filter that finds the rules which apply to a name. */
export const MATCH = 2;

export const RESOURCE_CODES: Readonly<Record<ResourceType, number>> = {
  topic: 2,
  group: 3,
  cluster: 4,
  'transactional-id': 5,
  'delegation-token': 6,
  user: 7,
};

export const PATTERN_CODES: Readonly<Record<Acl['patternType'], number>> = { literal: 3, prefixed: 4 };

export const PERMISSION_CODES: Readonly<Record<Acl['permission'], number>> = { deny: 2, allow: 3 };

export const OPERATION_CODES: Readonly<Record<AclOperation, number>> = {
  all: 2,
  read: 3,
  write: 4,
  create: 5,
  delete: 6,
  alter: 7,
  describe: 8,
  'cluster-action': 9,
  'describe-configs': 10,
  'alter-configs': 11,
  'idempotent-write': 12,
  'create-tokens': 13,
  'describe-tokens': 14,
  'two-phase-commit': 15,
};

export function nameOf<Name extends string>(codes: Readonly<Record<Name, number>>, code: number): Name | undefined {
  return (Object.keys(codes) as Name[]).find((name) => codes[name] === code);
}

/** A rule as responses have it. */
export interface CodedAcl {
  readonly resourceType: number;
  readonly resourceName: string;
  readonly patternType: number;
  readonly principal: string;
  readonly host: string;
  readonly operation: number;
  readonly permissionType: number;
}

export function coded({
  resourceType,
  resourceName,
  patternType,
  principal,
  host,
  operation,
  permission,
}: Acl): CodedAcl {
  return {
    resourceType: RESOURCE_CODES[resourceType],
    resourceName,
    patternType: PATTERN_CODES[patternType],
    principal,
    host,
    operation: OPERATION_CODES[operation],
    permissionType: PERMISSION_CODES[permission],
  };
}
