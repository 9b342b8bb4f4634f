import { LATENCY_BOUNDS_MS } from '../../../broker/operations/traffic.ts';
import { reportsOfAll, silencesIn } from '../reports.ts';
import { type Call, type Route, route } from '../route.ts';
import { Activity } from '../schemas/broker.ts';
import type * as Json from '../types.ts';

function sum(a: Json.Traffic, b: Json.Traffic): Json.Traffic {
  return {
    messagesIn: a.messagesIn + b.messagesIn,
    bytesIn: a.bytesIn + b.bytesIn,
    messagesOut: a.messagesOut + b.messagesOut,
    bytesOut: a.bytesOut + b.bytesOut,
    latencySumMs: a.latencySumMs + b.latencySumMs,
    latencyCounts: a.latencyCounts.map((count, bucket) => count + (b.latencyCounts[bucket] ?? 0)),
  };
}

async function activity({ broker }: Call): Promise<Json.Activity> {
  const atMs = broker.livenessClock.nowMs();
  const reports = await reportsOfAll(broker);
  const protocols = new Map<string, Json.Traffic>();
  for (const [protocol, traffic] of reports.flatMap(({ report }) => Object.entries(report?.traffic ?? {}))) {
    const earlier = protocols.get(protocol);
    protocols.set(protocol, earlier ? sum(earlier, traffic) : traffic);
  }
  const runs = reports.flatMap(({ node, report }) => (report ? `${node.id}@${report.startedAtMs}` : []));
  return {
    atMs,
    series: runs.join(),
    latencyBoundsMs: LATENCY_BOUNDS_MS,
    protocols: Object.fromEntries(protocols),
    problems: silencesIn(reports),
  };
}

export const activityRoutes: readonly Route[] = [
  route(
    'GET /activity',
    { id: 'activity', role: 'monitoring', summary: 'Totals of traffic and latency, by protocol', answer: Activity },
    activity,
  ),
];
