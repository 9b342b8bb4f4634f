import type { AdminClient } from '../../admin/client.ts';
import type { BacklogDetail, BacklogId } from '../../admin/types.ts';
import { allBacklogs, suggesting } from './action.ts';
import { usageFailure } from './flag-values.ts';

export const DEFAULT_SCOPES = { vhost: '/', namespace: 'public/default' } as const;

export interface ReaderKind {
  /** The flag that names its scope. Kafka's groups are all in one. */
  readonly scopeFlag?: keyof typeof DEFAULT_SCOPES;
  readonly actions: BacklogDetail['actions'];
  /** Examples of what `create` takes. */
  readonly settings?: string;
}

export const READER_KINDS = {
  group: { actions: ['seek', 'skip', 'purge', 'delete'] },
  queue: {
    scopeFlag: 'vhost',
    actions: ['create', 'configure', 'seek', 'skip', 'replay', 'purge', 'delete'],
    settings: 'type=quorum topic=orders durable=true arguments=\'{"x-max-length":100}\'',
  },
  subscription: {
    scopeFlag: 'namespace',
    actions: ['create', 'seek', 'skip', 'purge', 'delete'],
    settings: 'start=earliest',
  },
  forwarder: {
    scopeFlag: 'vhost',
    actions: ['create', 'seek', 'skip', 'purge', 'delete'],
    settings: 'topic=orders exchange=amq.topic start=earliest routingKey=orders.new',
  },
} as const satisfies Record<string, ReaderKind>;

export type KindName = keyof typeof READER_KINDS;

export interface ScopeFlags {
  readonly vhost?: string;
  readonly namespace?: string;
  readonly topic?: string;
}

export function readerId(kind: KindName, name: string, flags: ScopeFlags): BacklogId {
  const { scopeFlag }: ReaderKind = READER_KINDS[kind];
  const scope = scopeFlag ? (flags[scopeFlag] ?? DEFAULT_SCOPES[scopeFlag]) : DEFAULT_SCOPES.namespace;
  if (kind !== 'subscription') return { kind, scope, name };
  if (flags.topic === undefined) throw usageFailure('a subscription belongs to a topic; name that too');
  return { kind, scope, name, topic: flags.topic };
}

export function onReader<Value>(
  client: AdminClient,
  { name, ...place }: BacklogId,
  work: () => Promise<Value>,
): Promise<Value> {
  return suggesting(name, () => allBacklogs(client, place), work);
}
