import type { PeerMethod } from '../../../broker/peers.ts';
import type { TestControls } from '../../interceptor.ts';
import type { Server } from '../connection/session.ts';
import type { ClusterName } from '../management/cluster-name.ts';
import { BUILT_IN_EXCHANGES } from '../topology/exchange.ts';
import { DEFAULT_VIRTUAL_HOST } from '../topology/host-catalog.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { NO_DETAILS } from '../topology/virtual-host-details.ts';
import { refusalOf, subjectsOf } from './fault-rules.ts';
import { REQUEST_TYPES } from './requests.ts';
import { settle } from './settling.ts';

const EMPTY_HOST: PeerMethod<{ name: string }, void> = { name: 'amqp.empty-vhost', isRepeatable: true };

/** Deleting the host would be quicker to write, but would close its connections and drop its permissions. */
async function empty({ forwarders }: Server, host: VirtualHost): Promise<void> {
  await Promise.all(forwarders.list(host).map(({ definition }) => forwarders.delete(host, definition.name)));
  const declared = host.exchanges().filter(({ name }) => !BUILT_IN_EXCHANGES.some((each) => each.name === name));
  await Promise.all(host.queues().map((queue) => host.deleteQueue(queue)));
  await Promise.all(declared.map(({ name }) => host.deleteExchange(name, false)));
  await Promise.all(host.bindings().map((binding) => host.unbind(binding)));
  for (const set of [host.policies, host.operatorPolicies])
    await Promise.all(set.list().map(({ name }) => set.delete(name)));
}

/** `configuredHosts` are those that the settings name. */
export function startControls(
  server: Server,
  clusterName: ClusterName,
  configuredHosts: readonly string[],
): TestControls {
  const { virtualHosts, broker } = server;
  const kept = new Set([DEFAULT_VIRTUAL_HOST, ...configuredHosts]);
  const firstClusterName = clusterName.get();
  broker.peers.serve(EMPTY_HOST, async ({ name }) => {
    const host = await virtualHosts.opened(name);
    if (host) await empty(server, host);
  });
  const resetHost = async (name: string): Promise<void> => {
    if (!kept.has(name)) return void (await virtualHosts.delete(name));
    await virtualHosts.create(name, NO_DETAILS);
    await broker.peers.callOwner(virtualHosts.bundleOf(name), EMPTY_HOST, { name });
  };
  return {
    requestTypes: REQUEST_TYPES,
    subjectsOf,
    refusalOf,
    async reset(): Promise<void> {
      const names = new Set([...kept, ...virtualHosts.catalog.list().map(({ name }) => name)]);
      await Promise.all([...names].map(resetHost));
      if (clusterName.get() !== firstClusterName) await clusterName.set(firstClusterName);
    },
    async settled(): Promise<void> {
      await Promise.all(virtualHosts.list().map(settle));
    },
  };
}
