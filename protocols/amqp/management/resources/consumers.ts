import type { JsonObject } from '../../../json.ts';
import type { Channel } from '../../channel/channel.ts';
import type { Queue } from '../../queues/queue.ts';
import type { QueueConsumer } from '../../queues/queue-contents.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { tableToJson } from '../field-json.ts';
import type { Row } from '../listing.ts';
import { type Route, route } from '../route.ts';
import { listOf } from '../spread.ts';

export function channelName({ session, number }: Channel): string {
  return `${session.name} (${number})`;
}

function consumerJson(call: Call, channel: Channel, queue: Queue, consumer: QueueConsumer): JsonObject {
  const { session } = channel;
  const { options } = consumer;
  const isActive = queue.contents?.isActive(consumer) ?? true;
  const hasSingleActive = queue.settings.hasSingleActiveConsumer;
  return {
    consumer_tag: options.tag,
    queue: { name: queue.name, vhost: session.virtualHost.name },
    ack_required: !options.noAck,
    exclusive: options.isExclusive,
    prefetch_count: options.prefetch,
    arguments: tableToJson(options.arguments),
    active: isActive,
    activity_status: hasSingleActive ? (isActive ? 'single_active' : 'waiting') : 'up',
    // Tools read this as unsigned, so no limit is 0.
    consumer_timeout: Math.max(queue.consumerTimeoutMs ?? call.server.consumerTimeoutMs, 0),
    channel_details: {
      name: channelName(channel),
      number: channel.number,
      connection_name: session.name,
      node: call.nodeName,
      peer_host: session.remote.host,
      peer_port: session.remote.port,
      user: session.user.name,
    },
  };
}

/** The consumers of these queues that are on `channels`, which by default are all of the virtual host's. */
export function consumerRows(call: Call, host: VirtualHost, queues: readonly Queue[], channels?: Channel[]): Row[] {
  const queueOf = new Map(queues.flatMap((queue) => [...queue.consumers].map((consumer) => [consumer, queue])));
  if (queueOf.size === 0) return [];
  const sessions = [...call.server.connections].filter((session) => session.virtualHost === host);
  return (channels ?? sessions.flatMap((session) => session.channels())).flatMap((channel) =>
    [...channel.consumers.values()].flatMap((consumer) => {
      const queue = queueOf.get(consumer);
      return queue
        ? { vhost: host.name, name: queue.name, describe: () => consumerJson(call, channel, queue, consumer) }
        : [];
    }),
  );
}

const list = listOf((call) => call.hosts().flatMap((host) => consumerRows(call, host, host.queues())));

export const consumerRoutes: readonly Route[] = [
  route('GET /consumers', 'management', 'Every consumer', list),
  route('GET /consumers/{vhost}', 'management', 'Those of one virtual host', list),
];
