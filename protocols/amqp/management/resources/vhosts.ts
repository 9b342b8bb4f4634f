import type { HttpResponse } from '../../../http.ts';
import type { JsonObject } from '../../../json.ts';
import type { ListedHost } from '../../topology/host-catalog.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { VirtualHostDetails } from '../../topology/virtual-host-details.ts';
import type { Call } from '../call.ts';
import { badRequest, objectNotFound } from '../errors.ts';
import { Fields } from '../fields.ts';
import { single } from '../listing.ts';
import { hostDepthJson } from '../queue-depth.ts';
import { clientTraffic } from '../rates.ts';
import { NO_CONTENT, type Route, route, stored, withOptions } from '../route.ts';
import { listOf } from '../spread.ts';

export function vhostDefinitionJson({ name, details }: ListedHost): JsonObject & { metadata: JsonObject } {
  const metadata = {
    description: details.description,
    tags: details.tags,
    default_queue_type: details.defaultQueueType,
  };
  return { name, ...metadata, metadata };
}

/** Exports have the details under `metadata`, and requests have them at the top. */
export function detailsFromJson(outer: Fields): Partial<VirtualHostDetails> {
  const fields = new Fields({ ...outer.json, ...outer.object('metadata') });
  // Some versions of RabbitMQ export the word for a type that was never set.
  const type = fields.text('default_queue_type', 'undefined');
  return {
    description: fields.text('description', ''),
    tags: fields.tags('tags'),
    ...(type !== 'undefined' && { defaultQueueType: type as VirtualHostDetails['defaultQueueType'] }),
  };
}

async function vhostJson(call: Call, host: VirtualHost): Promise<JsonObject> {
  return {
    ...vhostDefinitionJson(host),
    tracing: false,
    protected_from_deletion: false,
    cluster_state: { [call.nodeName]: 'running' },
    ...(await hostDepthJson(call, host)),
    message_stats: call.rates.messageStats(host.counters, clientTraffic),
  };
}

async function put(call: Call): Promise<HttpResponse> {
  const fields = await call.body();
  const unsupported = ['tracing', 'protected_from_deletion'].find((key) => fields.boolean(key, false));
  if (unsupported) throw badRequest(`${unsupported} is not supported`);
  const virtualHost = call.parameter('vhost');
  const isNew = !call.server.virtualHosts.catalog.has(virtualHost);
  await call.server.virtualHosts.create(virtualHost, detailsFromJson(fields));
  if (isNew) {
    const user = call.caller.principal.name;
    await call.broker.users.putPermission({ user, virtualHost, configure: '.*', write: '.*', read: '.*' });
  }
  return stored(isNew);
}

export const vhostRoutes: readonly Route[] = [
  route(
    'GET /vhosts',
    'management',
    'The virtual hosts',
    listOf((call) =>
      call.hosts('monitoring').map((host) => ({ name: host.name, describe: () => vhostJson(call, host) })),
    ),
  ),
  route('GET /vhosts/{vhost}', 'administrator', 'One virtual host', async (call) =>
    single(call, await vhostJson(call, call.anyHost())),
  ),
  ...withOptions(
    { needsNoOwner: true },
    route('PUT /vhosts/{vhost}', 'administrator', 'Changes it, or creates it with all permissions for the caller', put),
    route('DELETE /vhosts/{vhost}', 'administrator', 'Deletes it, with all that is in it', async (call) => {
      if (!(await call.server.virtualHosts.delete(call.parameter('vhost')))) throw objectNotFound();
      return NO_CONTENT;
    }),
  ),
];
