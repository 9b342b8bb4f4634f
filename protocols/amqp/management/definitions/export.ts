import { inTurns } from '../../../../broker/in-turns.ts';
import { type JsonObject, stringify } from '../../../json.ts';
import { Queue } from '../../queues/queue.ts';
import { RESERVED_PREFIX } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { jsonList, type Row } from '../listing.ts';
import { bindingDefinitionJson } from '../resources/bindings.ts';
import { exchangeDefinitionJson } from '../resources/exchanges.ts';
import { forwarderParameterJson } from '../resources/forwarders.ts';
import { rabbitMqVersion, versionsJson } from '../resources/overview.ts';
import { allPermissions, permissionJson } from '../resources/permissions.ts';
import { policyJson } from '../resources/policies.ts';
import { queueDefinitionJson } from '../resources/queues.ts';
import { userDefinitionJson } from '../resources/users.ts';
import { vhostDefinitionJson } from '../resources/vhosts.ts';

const HOST_SECTIONS = ['parameters', 'policies', 'queues', 'exchanges', 'bindings'] as const;

/** An exclusive or server-named queue is its connection's, and cannot be declared by an import. */
function isExported(queue: Queue): boolean {
  return !queue.owner && !queue.name.startsWith(RESERVED_PREFIX);
}

export const onlyHost = (call: Call): VirtualHost | undefined =>
  call.hasParameter('vhost') ? call.anyHost() : undefined;

/** Each entry is a row that bears the name of its section. */
export function exportedRows(call: Call): Row[] {
  const only = onlyHost(call);
  const hosts = only ? [only] : call.allHosts();
  const section = <Item>(
    name: (typeof HOST_SECTIONS)[number],
    itemsOf: (host: VirtualHost) => Item[],
    describe: (item: Item) => JsonObject,
  ): Row[] =>
    hosts.flatMap((host) =>
      itemsOf(host).map((item) => ({
        name,
        describe: () => ({ ...(!only && { vhost: host.name }), ...describe(item) }),
      })),
    );
  return [
    section(
      'parameters',
      (host) => host.operatorPolicies.list().map(policyJson),
      ({ name, ...value }) => ({ component: 'operator_policy', name, value }),
    ),
    section('parameters', (host) => call.server.forwarders.list(host), forwarderParameterJson),
    section('policies', (host) => host.policies.list(), policyJson),
    section('queues', (host) => host.queues().filter(isExported), queueDefinitionJson),
    section(
      'exchanges',
      (host) => host.exchanges().filter(({ name }) => name !== '' && !name.startsWith(RESERVED_PREFIX)),
      ({ definition }) => exchangeDefinitionJson(definition),
    ),
    section(
      'bindings',
      (host) => host.bindings().filter(({ target }) => !(target instanceof Queue) || isExported(target)),
      bindingDefinitionJson,
    ),
  ].flat();
}

function clusterHead(call: Call): JsonObject {
  const name = call.management.clusterName.get();
  return {
    rabbitmq_definition_format: 'cluster',
    original_cluster_name: name,
    users: call.broker.users.list().map(userDefinitionJson),
    vhosts: call.server.virtualHosts.catalog.list().map(vhostDefinitionJson),
    permissions: allPermissions(call).map(permissionJson),
    topic_permissions: [],
    global_parameters: name === call.broker.ownership.clusterId ? [] : [{ name: 'cluster_name', value: name }],
  };
}

function hostHead(host: VirtualHost): JsonObject {
  const { metadata, description } = vhostDefinitionJson(host);
  return { rabbitmq_definition_format: 'single_virtual_host', original_vhost_name: host.name, metadata, description };
}

async function* fileOf(head: JsonObject, rows: readonly Row[]): AsyncGenerator<string> {
  yield stringify(head).slice(0, -1);
  for (const section of HOST_SECTIONS) {
    yield `,"${section}":`;
    const entries = rows.filter(({ name }) => name === section);
    yield* jsonList(inTurns(entries, (entry) => entry.describe()));
  }
  yield '}';
}

/** A definitions file in RabbitMQ's format, in pieces. A virtual host's entries are chosen at one moment, so they agree. */
export async function exportDefinitions(call: Call): Promise<AsyncIterable<string>> {
  const only = onlyHost(call);
  const head = {
    rabbit_version: rabbitMqVersion(call),
    ...versionsJson(call),
    ...(only ? hostHead(only) : clusterHead(call)),
  };
  return fileOf(head, await call.rows());
}
