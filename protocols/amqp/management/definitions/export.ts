import { Queue } from '../../queues/queue.ts';
import { RESERVED_PREFIX } from '../../topology/names.ts';
import type { VirtualHost } from '../../topology/virtual-host.ts';
import type { Call } from '../call.ts';
import { type JsonObject, stringify } from '../json.ts';
import { inTurns, jsonList } from '../listing.ts';
import { bindingDefinitionJson } from '../resources/bindings.ts';
import { exchangeDefinitionJson } from '../resources/exchanges.ts';
import { forwarderParameterJson } from '../resources/forwarders.ts';
import { rabbitMqVersion, versionsJson } from '../resources/overview.ts';
import { allPermissions, permissionJson } from '../resources/permissions.ts';
import { policyJson } from '../resources/policies.ts';
import { queueDefinitionJson } from '../resources/queues.ts';
import { userJson } from '../resources/users.ts';
import { vhostDefinitionJson } from '../resources/vhosts.ts';

/** Entries, each of which is written out when its turn comes. */
type Section = (() => JsonObject)[];

/** An exclusive or server-named queue is its connection's, and cannot be declared by an import. */
function isExported(queue: Queue): boolean {
  return !queue.owner && !queue.name.startsWith(RESERVED_PREFIX);
}

function hostSections(call: Call, hosts: readonly VirtualHost[], namesHost: boolean): Record<string, Section> {
  const section = <Item>(itemsOf: (host: VirtualHost) => Item[], describe: (item: Item) => JsonObject): Section =>
    hosts.flatMap((host) =>
      itemsOf(host).map((item) => () => ({ ...(namesHost && { vhost: host.name }), ...describe(item) })),
    );
  return {
    parameters: [
      ...section(
        (host) => host.operatorPolicies.list().map(policyJson),
        ({ name, ...value }) => ({ component: 'operator_policy', name, value }),
      ),
      ...section((host) => call.server.forwarders.list(host), forwarderParameterJson),
    ],
    policies: section((host) => host.policies.list(), policyJson),
    queues: section((host) => host.queues().filter(isExported), queueDefinitionJson),
    exchanges: section(
      (host) => host.exchanges().filter(({ name }) => name !== '' && !name.startsWith(RESERVED_PREFIX)),
      ({ definition }) => exchangeDefinitionJson(definition),
    ),
    bindings: section(
      (host) => host.bindings().filter(({ target }) => !(target instanceof Queue) || isExported(target)),
      bindingDefinitionJson,
    ),
  };
}

function clusterHead(call: Call): JsonObject {
  const name = call.management.clusterName.get();
  return {
    rabbitmq_definition_format: 'cluster',
    original_cluster_name: name,
    users: call.broker.users.list().map(userJson),
    vhosts: call.server.virtualHosts.list().map(vhostDefinitionJson),
    permissions: allPermissions(call).map(permissionJson),
    topic_permissions: [],
    global_parameters: name === call.broker.ownership.clusterId ? [] : [{ name: 'cluster_name', value: name }],
  };
}

function hostHead(host: VirtualHost): JsonObject {
  const { metadata, description } = vhostDefinitionJson(host);
  return { rabbitmq_definition_format: 'single_virtual_host', original_vhost_name: host.name, metadata, description };
}

/** A definitions file in RabbitMQ's format, in pieces. What it holds is chosen at one moment, so its parts agree. */
export async function* exportDefinitions(call: Call, only: VirtualHost | undefined): AsyncGenerator<string> {
  const head = {
    rabbit_version: rabbitMqVersion(call),
    ...versionsJson(call),
    ...(only ? hostHead(only) : clusterHead(call)),
  };
  const sections = hostSections(call, only ? [only] : call.server.virtualHosts.list(), !only);
  yield stringify(head).slice(0, -1);
  for (const [name, entries] of Object.entries(sections)) {
    yield `,"${name}":`;
    yield* jsonList(inTurns(entries, (describe) => describe()));
  }
  yield '}';
}
