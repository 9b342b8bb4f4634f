import type { BrokerNode } from '../../broker/ownership.ts';
import type { Visit } from './route.ts';

/** A broker that listens on every address can be reached by the name that this client used. */
function hostReachedBy({ request }: Visit): string {
  const url = `http://${request.header('host') ?? ''}`;
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, '') : '127.0.0.1';
}

/** What to give a client of this broker or another, by protocol. */
export function endpointsOf(visit: Visit, node: BrokerNode): Record<string, string> {
  const { listeners, ownership } = visit.broker;
  const host = visit.advertisedHost ?? hostReachedBy(visit);
  const entries = listeners.flatMap(({ protocol, port }) => {
    const address = node.id === ownership.self.id ? { host, port } : node.addresses?.[protocol];
    return address ? [[protocol, visit.endpointOf(protocol, address)]] : [];
  });
  return Object.fromEntries(entries);
}
