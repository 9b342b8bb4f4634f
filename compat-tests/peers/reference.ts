import { startKafka } from './kafka.ts';
import { startRabbitMq } from './rabbitmq.ts';

const OTHER_VIRTUAL_HOST = 'other';

export const PEER_NAMES = ['kafka', 'rabbitmq'] as const;
export type PeerName = (typeof PEER_NAMES)[number];

export interface ReferencePeers {
  /** The variables that point the compat tests at these peers. */
  environment: Record<string, string>;
  stop(): Promise<void>;
}

export function isPeerName(name: string): name is PeerName {
  return PEER_NAMES.some((known) => known === name);
}

/** Starts peers with the settings that the compat tests expect. If one fails, the others are stopped. */
export async function startReferencePeers(names: readonly PeerName[]): Promise<ReferencePeers> {
  const results = await Promise.allSettled([...new Set(names)].map(startPeer));
  const peers = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const stop = async (): Promise<void> => {
    await Promise.all(peers.map((peer) => peer.stop()));
  };
  const failure = results.find((result) => result.status === 'rejected');
  if (failure) {
    await stop();
    throw failure.reason;
  }
  const endpoints = Object.fromEntries(peers.flatMap((peer) => Object.entries(peer.environment)));
  return { environment: { ...endpoints, COMPAT_TARGET: 'reference' }, stop };
}

async function startPeer(name: PeerName): Promise<ReferencePeers> {
  if (name === 'kafka') {
    const { endpoint, stop } = await startKafka({ properties: { 'group.initial.rebalance.delay.ms': 0 } });
    return { environment: { KAFKA_BROKERS: endpoint }, stop };
  }
  const { url, managementUrl, stop } = await startRabbitMq({ virtualHosts: [OTHER_VIRTUAL_HOST], withPlugins: true });
  return {
    environment: { AMQP_URL: url, AMQP_MANAGEMENT_URL: managementUrl, AMQP_OTHER_VHOST: OTHER_VIRTUAL_HOST },
    stop,
  };
}
