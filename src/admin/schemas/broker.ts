import { z } from 'zod';
import { Count, Name, PageQuery, Problems, pageOf, sortedBy, Time } from './common.ts';

export const Login = z.strictObject({ username: Name, password: Name });

export const Session = z
  .object({
    user: z.string(),
    tags: z.array(z.string()),
    roles: z
      .array(z.enum(['management', 'policymaker', 'monitoring', 'administrator']))
      .describe('What the tags imply'),
  })
  .meta({ id: 'Session' });

export const Overview = z.object({
  version: z.string(),
  clusterId: z.string(),
  brokerId: z.int(),
  mode: z.enum(['memory', 'single', 'cluster']),
  durability: z.enum(['fsync', 'os', 'none']),
  nowMs: Time.describe('By the clock that stamps and expires messages'),
  uptimeMs: z.number(),
  endpoints: z.record(z.string(), z.string()).describe('What to give a client, by protocol'),
  alarms: z.array(z.enum(['memory', 'disk'])),
  hasStoreFailed: z.boolean(),
  resources: z
    .object({
      diskFreeBytes: z.number().nullable().describe('Null for a broker of a cluster, which has no disk'),
      diskFreeLimitBytes: z.number(),
      residentBytes: z.number(),
    })
    .nullable()
    .describe('Only for the role `monitoring`'),
  topics: Count.describe('Those that the caller may see'),
  backlogKinds: z.array(z.string()),
  publishKinds: z.array(z.string()),
  session: Session,
});

export const Traffic = z.object({
  messagesIn: z.number(),
  bytesIn: z.number(),
  messagesOut: z.number(),
  bytesOut: z.number(),
  latencySumMs: z.number(),
  latencyCounts: z.array(z.number()).describe('Of batches stored, by bucket. The last is above every bound.'),
});

export const Activity = z.object({
  atMs: z.number().describe('By a clock that never jumps. Only differences have a meaning.'),
  series: z.string().describe('Changes when a broker comes, goes or restarts. Subtract only totals of one series.'),
  latencyBoundsMs: z.array(z.number()),
  protocols: z.record(z.string(), Traffic).describe('Totals over all brokers'),
  problems: Problems,
});

export const Connection = z
  .object({
    id: z.string(),
    brokerId: z.int(),
    protocol: z.string(),
    address: z.string(),
    user: z.string().nullable(),
    client: z.string().nullable().describe('What the client calls itself'),
    virtualHost: z.string().nullable(),
    connectedAtMs: Time,
    isEncrypted: z.boolean(),
    bytesIn: Count,
    bytesOut: Count,
  })
  .meta({ id: 'Connection' });

export const ConnectionsQuery = PageQuery.extend({
  protocol: Name.optional(),
  ...sortedBy('connectedAtMs', 'protocol', 'address', 'user', 'client', 'bytesIn', 'bytesOut'),
});

export const ConnectionPage = pageOf(Connection).extend({ problems: Problems });

export const Cluster = z.object({
  clusterId: z.string(),
  isCluster: z.boolean(),
  brokers: z.array(
    z.object({
      id: z.int(),
      isSelf: z.boolean(),
      state: z.enum(['serving', 'leaving', 'failed', 'unreachable']),
      version: z.string().nullable(),
      uptimeMs: z.number().nullable(),
      endpoints: z.record(z.string(), z.string()),
      alarms: z.array(z.enum(['memory', 'disk'])),
      bundles: Count.describe('How many it owns'),
    }),
  ),
  bundles: z.array(z.object({ bundle: Count, brokerId: z.int().nullable(), epoch: Count })),
  problems: z.array(z.string()).describe('One sentence each. None if all is well.'),
});

export const Scopes = z.object({
  virtualHosts: z.array(z.object({ name: z.string(), namespace: z.string().describe('Where its topics live') })),
  namespaces: z.array(z.string()),
});
