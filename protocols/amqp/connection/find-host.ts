import { isStorageError } from '../../../storage/errors.ts';
import type { ClientConnection } from '../../handler.ts';
import type { OwnerStream } from '../relay/relays.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { AmqpError } from '../wire/errors.ts';
import type { OpenRequest, Server } from './session.ts';

/** How often a client follows a virtual host that leaves this broker while it is being opened. */
const MAX_MOVES = 3;

const notFound = (name: string): AmqpError => new AmqpError('NOT_ALLOWED', `vhost ${name} not found`);

/** With 320, which clients take as a reason to connect again. */
export function unserved(name: string, cause?: unknown): AmqpError {
  return new AmqpError('CONNECTION_FORCED', `no broker serves vhost '${name}' at the moment`, { cause });
}

export function checkAdmitted({ virtualHosts, broker }: Server, { virtualHost: name, user }: OpenRequest): void {
  if (!virtualHosts.catalog.has(name)) throw notFound(name);
  if (broker.access.admits(user, name)) return;
  throw new AmqpError('NOT_ALLOWED', `access to vhost '${name}' refused for user '${user.name}'`);
}

/** A relayed client is held to this broker's rule on `guest` too, and to the ACLs that name its address. */
export function readmitted({ broker }: Server, client: ClientConnection, request: OpenRequest): OpenRequest {
  const user = broker.access.admit(client, request.user.name);
  if (user) return { ...request, user };
  throw new AmqpError('ACCESS_REFUSED', `the broker that serves vhost '${request.virtualHost}' refuses this login`);
}

/** Waits for the virtual host to open here. Without `client`, which is relayed already, no other broker will do. */
export async function findHost(
  { virtualHosts, relays }: Server,
  request: OpenRequest,
  client: ClientConnection | undefined,
  signal: AbortSignal,
): Promise<VirtualHost | OwnerStream> {
  const name = request.virtualHost;
  for (let moves = 0; moves <= MAX_MOVES; moves++) {
    try {
      const stream = client && (await relays?.reachOwner(virtualHosts.bundleOf(name), client, request, signal));
      const place = stream ?? (await virtualHosts.opened(name));
      if (!place) throw notFound(name);
      return place;
    } catch (error) {
      if (!isStorageError(error, 'NOT_OWNER')) throw error instanceof AmqpError ? error : unserved(name, error);
    }
  }
  throw unserved(name);
}
