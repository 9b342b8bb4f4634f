import { createServer, type Socket } from 'node:net';
import { openCluster } from '../../broker/cluster/cluster.ts';
import { noOwnSpace } from '../../broker/free-space.ts';
import type { Listener } from '../../protocols/handler.ts';
import type { SharedBackend } from '../../storage/backend.ts';
import { monotonicClock } from '../../storage/clock.ts';
import { StorageError } from '../../storage/errors.ts';
import type { Logger } from '../../storage/logger.ts';
import { ZooKeeperError } from '../../storage/zookeeper/zookeeper.ts';
import type { BrokerSettings } from '../config/settings.ts';
import { listen } from '../network/listen.ts';
import type { Tls } from '../network/tls/tls.ts';
import { StartupError } from '../startup-error.ts';
import { VERSION } from '../version.ts';
import type { SiteOpener } from './site.ts';

export type SharedBackendOpener = (settings: BrokerSettings, logger: Logger) => Promise<SharedBackend>;

const openRealStores: SharedBackendOpener = async (settings, logger) => {
  const { openClusterBackend } = await import('../../storage/cluster-backend.ts');
  return openClusterBackend({
    ...settings,
    hosts: (settings.zookeeper as string).replaceAll(/\s/g, ''),
    metadataRoot: settings.zookeeperRoot,
    sessionTimeoutMs: settings.zookeeperTimeout,
    clock: monotonicClock,
    logger,
  });
};

function explain(cause: unknown): never {
  const isExplained = cause instanceof StorageError || cause instanceof ZooKeeperError;
  throw isExplained ? new StartupError(cause.message, { cause }) : cause;
}

/** `host` is the address to listen on. */
export function clusterSite(
  settings: BrokerSettings,
  host: string,
  listeners: readonly Listener[],
  tls: Tls | undefined,
  openStores = openRealStores,
): SiteOpener {
  return async (storage, _, teardown) => {
    const { logger } = storage;
    const { maxConnections, bundles, advertisedHost = settings.host, peerHost = advertisedHost } = settings;
    // Nobody knows the address until the broker has joined.
    const server = createServer({ noDelay: true, keepAlive: true }, (socket) => socket.destroy());
    const peerPort = await listen(server, { name: 'peer', host, port: settings.peerPort, maxConnections, logger });
    teardown.add(() => new Promise((resolve) => server.close(resolve)));

    const backend = await openStores(settings, logger).catch(explain);
    teardown.add(() => backend.close());
    const addresses = Object.fromEntries([
      ...listeners.map(({ protocol, port }) => [protocol, { host: advertisedHost, port }]),
      ['peer', { host: peerHost, port: peerPort }],
    ]);
    const options = { version: VERSION, addresses, bundleCount: bundles, connectEncrypted: tls?.connectToPeer };
    const cluster = await openCluster(backend, options, storage).catch(explain);
    teardown.add(() => cluster.close());
    const { bundleCount } = cluster.ownership;
    if (bundles !== undefined && bundles !== bundleCount) {
      throw new StartupError(`this cluster was created with ${bundleCount} bundles, for good; leave out --bundles`);
    }
    const unlike = cluster.others().find(({ isEncrypted = false }) => isEncrypted !== (tls !== undefined));
    if (unlike) {
      const problem = `broker ${unlike.id} of this cluster runs ${tls ? 'without' : 'with'} TLS, so the two could not talk`;
      throw new StartupError(`${problem}; to turn TLS on or off, stop every broker first`);
    }
    const accept = (socket: Socket): void => cluster.peers.accept(socket);
    // Brokers know each other by the cluster's secret, not by certificates.
    const gate = tls?.gate({ protocol: 'peer', clientCertificates: 'ignored', onSecure: accept });
    server.removeAllListeners('connection').on('connection', gate ? (socket) => gate.accept(socket) : accept);
    teardown.add(async () => {
      server.removeAllListeners('connection').on('connection', (socket) => socket.destroy());
      gate?.close();
    });
    return { placement: cluster, space: noOwnSpace, membership: cluster.membership };
  };
}
