import type { ConnectionSummary, Connections } from '../../../broker/operations/connections.ts';
import type { BrokerNode } from '../../../broker/ownership.ts';
import { hasRole } from '../../../protocols/http-login.ts';
import { forbidden, notFound, unlessUnavailable } from '../errors.ts';
import { quoted } from '../input.ts';
import { paged } from '../paging.ts';
import { silenceOf } from '../reports.ts';
import { type Call, type Route, route } from '../route.ts';
import { ConnectionPage, ConnectionsQuery } from '../schemas/broker.ts';
import type * as Json from '../types.ts';

const role = 'management';

function connectionJson(connection: ConnectionSummary): Json.Connection {
  const {
    id,
    broker,
    protocol,
    address,
    user = null,
    client = null,
    virtualHost = null,
    bytesIn,
    bytesOut,
  } = connection;
  const about = { connectedAtMs: connection.sinceMs, isEncrypted: connection.tls !== undefined };
  return { id, brokerId: broker, protocol, address, user, client, virtualHost, ...about, bytesIn, bytesOut };
}

/** A user who does not monitor sees only their own. A broker that does not answer hides none but its own. */
async function visibleConnections({ broker, caller }: Call): Promise<{ items: Json.Connection[]; problems: string[] }> {
  const remote = broker.operations.services.remote<Connections>('connections').impatient;
  const problems: string[] = [];
  const listOf = async (node: BrokerNode): Promise<ConnectionSummary[]> => {
    const listed = await remote.onBroker(node, 'list', { localOnly: true }).catch(unlessUnavailable);
    if (!listed) problems.push(silenceOf(node));
    return listed ?? [];
  };
  const all = (await Promise.all(broker.ownership.brokers().map(listOf))).flat();
  const seesAll = hasRole(caller, 'monitoring');
  return { items: all.filter(({ user }) => seesAll || user === caller.principal.name).map(connectionJson), problems };
}

export const connectionRoutes: readonly Route[] = [
  route(
    'GET /connections',
    {
      id: 'connections',
      role,
      summary: 'The clients of every protocol',
      query: ConnectionsQuery,
      answer: ConnectionPage,
    },
    async (call) => {
      const { query } = call;
      const { items, problems } = await visibleConnections(call);
      const wanted = items.filter(({ protocol }) => protocol === (query.protocol ?? protocol));
      return { ...paged(wanted, query, ['address', 'user', 'client', 'virtualHost'], ['id']).page, problems };
    },
  ),
  route(
    'DELETE /connections/{id}',
    { id: 'closeConnection', role, summary: "Cuts one. Another user's takes an administrator." },
    async (call) => {
      const { broker, caller, principal } = call;
      const id = call.parameter('id');
      if (!hasRole(caller, 'administrator')) {
        const connection = (await visibleConnections(call)).items.find((each) => each.id === id);
        if (!connection) throw notFound(`there is no connection ${quoted(id)}`);
        if (connection.user !== principal.name)
          throw forbidden("only an administrator may close another user's connection");
      }
      await broker.operations.connections.close(id, `closed by ${principal.name} through the admin API`);
    },
  ),
];
