import { z } from 'zod';
import { Name, PageQuery, Time } from './common.ts';

const HUNDRED_YEARS_MS = 3_153_600_000_000;

export const Patterns = z.strictObject({
  configure: Name.describe('A regular expression that is searched for in a name. The empty one allows nothing.'),
  write: Name,
  read: Name,
});

export const Permission = z
  .object({ user: z.string(), virtualHost: z.string(), ...Patterns.shape })
  .meta({ id: 'Permission' });

export const User = z
  .object({ name: z.string(), tags: z.array(z.string()), hasPassword: z.boolean(), permissions: z.array(Permission) })
  .meta({ id: 'User' });

export const UserChange = z.strictObject({
  password: Name.min(1).nullable().optional().describe('Null leaves the user with none'),
  hashing: z.enum(['sha256', 'sha512', 'scram']).optional().describe('How `password` is kept. By default `sha256`.'),
  tags: z.array(Name).optional(),
});

export const NewUser = UserChange.extend({ name: Name });

export const Token = z
  .object({
    id: z.string(),
    user: z.string(),
    description: z.string(),
    issuedAtMs: Time,
    expiresAtMs: Time.nullable(),
    isForHttp: z.boolean(),
  })
  .meta({ id: 'Token' });

export const NewToken = z.strictObject({
  description: z.string().max(255).optional(),
  lifetimeMs: z.int().min(1).max(HUNDRED_YEARS_MS).optional().describe('Without it, until it is revoked'),
  isForHttp: z
    .boolean()
    .optional()
    .describe('Whether it logs in to `/v1` and `/metrics` too, and not only as a native client'),
});

export const IssuedToken = Token.extend({ secret: z.string().describe('Given only here') });

export const Acl = z
  .strictObject({
    resourceType: z.enum(['topic', 'group', 'transactional-id', 'cluster', 'delegation-token', 'user']),
    resourceName: Name.describe("`*` for all. The cluster's is `kafka-cluster`."),
    patternType: z.enum(['literal', 'prefixed']).default('literal'),
    principal: Name.describe('`User:NAME` or `User:*`'),
    host: Name.default('*').describe('An IP address'),
    operation: z.enum([
      'all',
      'read',
      'write',
      'create',
      'delete',
      'alter',
      'describe',
      'cluster-action',
      'describe-configs',
      'alter-configs',
      'idempotent-write',
      'create-tokens',
      'describe-tokens',
      'two-phase-commit',
    ]),
    permission: z.enum(['allow', 'deny']).default('allow'),
  })
  .meta({ id: 'Acl' });

export const AclsQuery = PageQuery.extend({
  principal: Name.optional(),
  resourceType: Acl.shape.resourceType.optional(),
  resourceName: Name.optional(),
});
