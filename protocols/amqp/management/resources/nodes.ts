import { availableParallelism } from 'node:os';
import type { Call } from '../call.ts';
import { objectNotFound } from '../errors.ts';
import type { JsonObject } from '../json.ts';
import { listing, single } from '../listing.ts';
import { type Route, route } from '../route.ts';
import { versionsJson } from './overview.ts';

function nodeJson(call: Call): JsonObject {
  const { alarms, livenessClock } = call.broker;
  return {
    name: call.nodeName,
    ...versionsJson(call),
    type: 'disc',
    running: true,
    being_drained: call.server.isStopping,
    partitions: [],
    uptime: livenessClock.nowMs() - call.management.startedAtMs,
    os_pid: String(process.pid),
    processors: availableParallelism(),
    mem_used: process.memoryUsage.rss(),
    mem_alarm: alarms.raised.has('memory'),
    disk_free: alarms.diskFreeBytes,
    disk_free_limit: alarms.diskFreeLimitBytes,
    disk_free_alarm: alarms.raised.has('disk'),
  };
}

export const nodeRoutes: readonly Route[] = [
  route('GET /nodes', 'monitoring', 'The one node, with its memory, disk and alarms', (call) =>
    listing(call, [{ name: call.nodeName, describe: () => nodeJson(call) }]),
  ),
  route('GET /nodes/{name}', 'monitoring', 'The same, by name', (call) => {
    if (call.parameter('name') !== call.nodeName) throw objectNotFound();
    return single(call, nodeJson(call));
  }),
];
