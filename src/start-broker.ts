import { amqpProtocol } from '../protocols/amqp/index.ts';
import type { ProtocolHandler } from '../protocols/handler.ts';
import { kafkaProtocol } from '../protocols/kafka/index.ts';
import { nativeProtocol } from '../protocols/native/index.ts';
import type { Logger } from '../storage/logger.ts';
import { Teardown } from '../storage/teardown.ts';
import type { SharedBackendOpener } from './cluster-site.ts';
import type { BrokerOptions } from './config/broker-options.ts';
import { checkClusterSettings } from './config/cluster-settings.ts';
import { type BrokerSettings, parseSettings, SETTINGS } from './config/settings.ts';
import { tlsSettingsOf } from './config/tls-settings.ts';
import { createLogger } from './logging.ts';
import { prepareLogins } from './login-rules.ts';
import { authorityOf, isWildcard, resolveListenAddress } from './network/addresses.ts';
import { type BrokerStatus, HttpServer } from './network/http-server.ts';
import { ProtocolListener } from './network/protocol-listener.ts';
import type { Tls } from './network/tls/tls.ts';
import { openCore } from './open-core.ts';
import { loadPlugins } from './plugins.ts';
import { type Site, singleNodeSite } from './site.ts';

/** Kafka's `group.initial.rebalance.delay.ms`. */
const INITIAL_REBALANCE_DELAY_MS = 3000;

export interface Endpoints {
  /** Such as `127.0.0.1:9092`. */
  readonly kafka: string;
  /** Such as `amqp://127.0.0.1:5672`, or `amqps://` with TLS. */
  readonly amqp: string;
  /** Such as `pulsar://127.0.0.1:6650`, or `pulsar+ssl://` with TLS. */
  readonly native: string;
  /** Such as `http://127.0.0.1:15672`, or `https://` with TLS. */
  readonly http: string;
  /** A plug-in's, under its name. */
  readonly [protocol: string]: string;
}

export interface Broker extends AsyncDisposable {
  readonly endpoints: Endpoints;
  /** Reads the TLS files now, as SIGHUP has `headrace serve` do. If they cannot be used it fails, and the old ones serve. */
  reloadTls(): Promise<void>;
  /** Finishes the writes under way, closes every connection and leaves no handle open. Safe to call again. */
  stop(): Promise<void>;
}

/** Starts a broker in this process: on free loopback ports, and in memory unless `dataDir` is given. */
export async function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  const settings = parseSettings(SETTINGS, options);
  return launchBroker(settings, createLogger(settings.logLevel, process.stderr));
}

/** `openStores` takes the place of ZooKeeper and BookKeeper. */
export async function launchBroker(
  settings: BrokerSettings,
  logger: Logger,
  openStores?: SharedBackendOpener,
): Promise<Broker> {
  const host = await resolveListenAddress(settings.host);
  const settleLogins = await prepareLogins(settings, host);
  checkClusterSettings(settings, host);

  const teardown = new Teardown();
  const tls = await openTlsIfSet(settings, logger);
  if (tls) teardown.add(() => tls.close());
  const isEncrypted = tls !== undefined;
  let phase: BrokerStatus = 'starting';
  let site: Site | undefined;
  const http = new HttpServer(() => statusOf(phase, site), logger, tls);
  const advertisedHost = settings.advertisedHost ?? (isWildcard(host) ? undefined : settings.host);
  const shared = { host, advertisedHost, maxConnections: settings.maxConnections, logger, tls };
  const listeners = protocolsOf(settings).map(([handler, port]) => new ProtocolListener(handler, { ...shared, port }));
  const ownEndpoints = [...listeners.map(({ handler }) => handler.name), 'http'];
  if (settings.zookeeper !== undefined) ownEndpoints.push('peer');
  const listening = new Teardown();
  listening.add(() => stopAll(listeners));

  try {
    for (const [handler, port] of await loadPlugins(settings.protocols ?? [], ownEndpoints)) {
      listeners.push(new ProtocolListener(handler, { ...shared, port, portSetting: 'its port in protocols' }));
    }
    // Ports first, so that a taken one is reported before a long recovery and before any file is created.
    teardown.add(() => listening.run());
    for (const listener of listeners) await listener.bind();
    teardown.add(() => http.stop());
    const httpPort = await http.bind({ ...shared, port: settings.httpPort });

    const ports = [
      ...listeners.map(({ handler, port }) => ({ protocol: handler.name, host, port, isEncrypted })),
      { protocol: 'http', host, port: httpPort, isEncrypted },
    ];
    const openSite =
      settings.zookeeper === undefined
        ? singleNodeSite(settings)
        : (await import('./cluster-site.ts')).clusterSite(settings, host, ports, tls, openStores);
    const clock =
      settings.profile === 'test' ? new (await import('./testing/server/test-clock.ts')).TestClock() : undefined;
    const instruments = clock && { messageClock: clock, sweepClock: clock.forSweeps, interceptor: () => undefined };
    const opened = await openCore(settings, logger, teardown, ports, openSite, instruments);
    site = opened.site;
    await settleLogins(opened.view);
    // Again, so that handlers stop before the store under them does.
    teardown.add(() => listening.run());
    teardown.add(() => http.drain());
    for (const listener of listeners) {
      const running = await listener.start(opened.view);
      if (running.http) http.mount(listener.handler.name, running.http);
    }
    const { membership } = site;
    if (membership) {
      membership.onChange((isConnected) => {
        for (const listener of listeners) listener.turnAway(!isConnected);
      });
      teardown.add(() => membership.leave());
      await membership.join();
    }
    phase = 'ready';

    const authority = (port: number): string => authorityOf({ host: advertisedHost ?? '127.0.0.1', port });
    const endpoints = Object.fromEntries([
      ...listeners.map(({ handler, port }) => [handler.name, handler.endpoint(authority(port), isEncrypted)]),
      ['http', `${isEncrypted ? 'https' : 'http'}://${authority(httpPort)}`],
    ]) as Endpoints;
    const stop = (): Promise<void> => {
      phase = 'stopping';
      return teardown.run();
    };
    const reloadTls = (): Promise<void> => tls?.reload() ?? Promise.reject(new Error('this broker has no tlsCert'));
    return { endpoints, reloadTls, stop, [Symbol.asyncDispose]: stop };
  } catch (error) {
    return teardown.abort(error);
  }
}

async function openTlsIfSet(settings: BrokerSettings, logger: Logger): Promise<Tls | undefined> {
  const tlsSettings = tlsSettingsOf(settings);
  return tlsSettings && (await import('./network/tls/tls.ts')).openTls(tlsSettings, logger);
}

function statusOf(phase: BrokerStatus, site: Site | undefined): BrokerStatus {
  if (site?.placement.storage.failure) return 'failed';
  return phase === 'ready' && site?.membership?.isConnected === false ? 'disconnected' : phase;
}

function protocolsOf(settings: BrokerSettings): [handler: ProtocolHandler, port: number][] {
  const kafka = kafkaProtocol({
    autoCreateTopics: settings.autoCreateTopics,
    initialRebalanceDelayMs: settings.profile === 'test' ? 0 : INITIAL_REBALANCE_DELAY_MS,
  });
  const amqp = amqpProtocol({
    virtualHosts: settings.amqpVirtualHosts ?? [],
    product: settings.amqpProduct,
    maxBodyBytes: settings.amqpMaxMessageSize,
    maxChannels: settings.amqpMaxChannels,
    consumerTimeoutMs: settings.amqpConsumerTimeout,
  });
  return [
    [kafka, settings.kafkaPort],
    [amqp, settings.amqpPort],
    [
      nativeProtocol({
        autoCreateTopics: settings.autoCreateTopics,
        deduplication: settings.nativeDeduplication,
        keySplit: settings.nativeKeySplit,
      }),
      settings.nativePort,
    ],
  ];
}

/** Waits for every listener, even if one fails, since the store must not close under any of them. */
async function stopAll(listeners: readonly ProtocolListener[]): Promise<void> {
  for (const outcome of await Promise.allSettled(listeners.map((listener) => listener.stop()))) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}
