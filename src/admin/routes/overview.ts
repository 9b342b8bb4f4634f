import { namespaceOf } from '../../../broker/topics/namespace.ts';
import { hasRole } from '../../../protocols/http-login.ts';
import { endpointsOf } from '../endpoints.ts';
import { sessionOf } from '../login.ts';
import { reportOf } from '../reports.ts';
import { type Call, type Route, route } from '../route.ts';
import { Overview, Scopes } from '../schemas/broker.ts';
import { visibleTopics } from '../topic-rights.ts';
import type * as Json from '../types.ts';

function storageOf({ broker, settings }: Call): Pick<Json.Overview, 'mode' | 'durability'> {
  const { dataDir, durability } = settings;
  if (broker.ownership.isCluster) return { mode: 'cluster', durability };
  return dataDir === undefined ? { mode: 'memory', durability: 'none' } : { mode: 'single', durability };
}

function resourcesOf({ broker: { alarms, ownership } }: Call): Json.Overview['resources'] {
  const { diskFreeBytes, diskFreeLimitBytes } = alarms;
  return {
    diskFreeBytes: Number.isFinite(diskFreeBytes) && !ownership.isCluster ? diskFreeBytes : null,
    diskFreeLimitBytes,
    residentBytes: process.memoryUsage.rss(),
  };
}

function overview(call: Call): Json.Overview {
  const { broker, caller } = call;
  const { ownership, operations } = broker;
  const { version, uptimeMs, alarms, hasStoreFailed } = reportOf(broker, call.startedAtMs);
  return {
    version,
    clusterId: ownership.clusterId,
    brokerId: ownership.self.id,
    ...storageOf(call),
    nowMs: broker.messageClock.nowMs(),
    uptimeMs,
    endpoints: endpointsOf(call, ownership.self),
    alarms,
    hasStoreFailed,
    resources: hasRole(caller, 'monitoring') ? resourcesOf(call) : null,
    topics: visibleTopics(call).length,
    backlogKinds: operations.backlogs.kinds,
    publishKinds: operations.targets.kinds,
    session: sessionOf(caller),
  };
}

/** Virtual hosts are where queues live, so it is the source of queues that knows them. */
export async function virtualHostsOf({ broker, principal }: Call): Promise<string[]> {
  const queues = await broker.operations.backlogs.get('queue');
  return (await queues?.scopes?.(principal)) ?? [];
}

async function scopes(call: Call): Promise<Json.Scopes> {
  const virtualHosts = (await virtualHostsOf(call)).toSorted().map((name) => ({ name, namespace: namespaceOf(name) }));
  const namespaces = new Set([...virtualHosts, ...visibleTopics(call)].map(({ namespace }) => namespace));
  return { virtualHosts, namespaces: [...namespaces].sort() };
}

export const overviewRoutes: readonly Route[] = [
  route(
    'GET /overview',
    { id: 'overview', role: 'management', summary: "The broker's endpoints, durability and alarms", answer: Overview },
    overview,
  ),
  route(
    'GET /scopes',
    { id: 'scopes', role: 'management', summary: 'The virtual hosts and namespaces to choose from', answer: Scopes },
    scopes,
  ),
];
