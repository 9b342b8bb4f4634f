import { availableParallelism } from 'node:os';
import type { BrokerNode } from '../../../../broker/ownership.ts';
import { StorageError } from '../../../../storage/errors.ts';
import type { JsonObject } from '../../../json.ts';
import { type Call, type Management, nodeNameOf } from '../call.ts';
import { NODE } from '../cluster/methods.ts';
import { found } from '../errors.ts';
import { NODE_TIMEOUT_MS } from '../limits.ts';
import { listing, single } from '../listing.ts';
import { type Route, route } from '../route.ts';
import { versionsJson } from './overview.ts';

export function nodeJson({ server, startedAtMs }: Management): JsonObject {
  const { alarms, livenessClock, ownership } = server.broker;
  return {
    name: nodeNameOf(ownership.self),
    ...versionsJson(server),
    type: 'disc',
    running: true,
    being_drained: server.isStopping,
    partitions: [],
    uptime: livenessClock.nowMs() - startedAtMs,
    os_pid: String(process.pid),
    processors: availableParallelism(),
    mem_used: process.memoryUsage.rss(),
    mem_alarm: alarms.raised.has('memory'),
    disk_free: alarms.diskFreeBytes,
    disk_free_limit: alarms.diskFreeLimitBytes,
    disk_free_alarm: alarms.raised.has('disk'),
  };
}

/** As in RabbitMQ, one that does not answer is not running. */
export async function describeNode({ broker }: Call, node: BrokerNode): Promise<JsonObject> {
  try {
    return await broker.peers.call(node, NODE, null, { timeoutMs: NODE_TIMEOUT_MS });
  } catch (error) {
    if (!(error instanceof StorageError)) throw error;
    return { name: nodeNameOf(node), type: 'disc', running: false };
  }
}

export const nodeRoutes: readonly Route[] = [
  route('GET /nodes', 'monitoring', 'The brokers, with their memory, disk and alarms', (call) =>
    listing(
      call,
      call.broker.ownership
        .brokers()
        .map((node) => ({ name: nodeNameOf(node), describe: () => describeNode(call, node) })),
    ),
  ),
  route('GET /nodes/{name}', 'monitoring', 'One of them', async (call) => {
    const node = found(call.broker.ownership.brokers().find((each) => nodeNameOf(each) === call.parameter('name')));
    return single(call, await describeNode(call, node));
  }),
];
