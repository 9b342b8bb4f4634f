import { mapInTurns } from '../../../../broker/in-turns.ts';
import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import type { Channel } from '../../channel/channel.ts';
import type { Session } from '../../connection/session.ts';
import type { Call } from '../call.ts';
import { found } from '../errors.ts';
import { listing, type Row, single } from '../listing.ts';
import { clientTraffic } from '../rates.ts';
import { type Route, route } from '../route.ts';
import { listOf, wherever } from '../spread.ts';
import { checkMaySee, visibleSessions } from './connections.ts';
import { channelName, consumerRows } from './consumers.ts';

function channelJson(call: Call, channel: Channel): JsonObject {
  const { session, publishes, counters } = channel;
  return {
    name: channelName(channel),
    number: channel.number,
    vhost: session.virtualHost.name,
    user: session.user.name,
    node: call.nodeName,
    state: session.isClosing ? 'closing' : 'running',
    connection_details: { name: session.name, peer_host: session.remote.host, peer_port: session.remote.port },
    confirm: publishes.isConfirming,
    transactional: channel.transaction !== undefined,
    consumer_count: channel.consumers.size,
    prefetch_count: channel.consumerPrefetch,
    messages_unacknowledged: channel.unacknowledged.size,
    messages_unconfirmed: publishes.unconfirmedCount,
    messages_uncommitted: channel.transaction?.publishCount ?? 0,
    acks_uncommitted: channel.transaction?.settledCount ?? 0,
    message_stats: call.rates.messageStats(counters, clientTraffic),
  };
}

function channelsOf(sessions: readonly Session[]): Channel[] {
  return sessions.flatMap((session) => session.channels());
}

function rows(call: Call): Row[] {
  return channelsOf(visibleSessions(call)).map((channel) => ({
    vhost: channel.session.virtualHost.name,
    name: channelName(channel),
    describe: () => channelJson(call, channel),
  }));
}

async function show(call: Call): Promise<HttpResponse> {
  const channel = found(channelsOf(call.allSessions()).find((each) => channelName(each) === call.parameter('name')));
  checkMaySee(call, channel.session);
  const host = channel.session.virtualHost;
  const consumers = await mapInTurns(consumerRows(call, host, host.queues(), [channel]), (row) => row.describe());
  return single(call, { ...channelJson(call, channel), consumer_details: consumers });
}

export const channelRoutes: readonly Route[] = [
  route('GET /channels', 'management', 'The channels', listOf(rows)),
  route('GET /vhosts/{vhost}/channels', 'management', 'Those of one virtual host', listOf(rows)),
  route(
    'GET /connections/{connection}/channels',
    'management',
    'Those of one connection',
    wherever((call) => listing(call, rows(call))),
  ),
  route('GET /channels/{name}', 'management', 'One channel, with its consumers', wherever(show)),
];
