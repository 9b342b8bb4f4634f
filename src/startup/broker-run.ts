import type { Address, BrokerView, Listener, RunningProtocol } from '../../protocols/handler.ts';
import type { Logger } from '../../storage/logger.ts';
import { Teardown } from '../../storage/teardown.ts';
import { metricsRoutes } from '../metrics/routes.ts';
import { authorityOf, isWildcard } from '../network/addresses.ts';
import type { BrokerStatus } from '../network/http-server.ts';
import { ProtocolListener } from '../network/protocol-listener.ts';
import { builtInProtocols } from './built-in-protocols.ts';
import { type Instruments, openCore } from './open-core.ts';
import { ownRoutes } from './own-routes.ts';
import { loadPlugins } from './plugins.ts';
import type { Premises } from './premises.ts';
import { type BackendOpener, type Site, singleNodeSite } from './site.ts';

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

/** How the test profile changes a run. */
export interface RunChanges {
  readonly logger?: Logger;
  readonly instruments?: Instruments;
  readonly openBackend?: BackendOpener;
  /** Those of an earlier run, whose ports this one takes. */
  readonly listeners?: readonly Listener[] | undefined;
}

export interface Started {
  readonly endpoints: Endpoints;
  readonly view: BrokerView;
  readonly protocols: ReadonlyMap<string, RunningProtocol>;
}

/** The listeners, the core and the handlers, from a start to a stop. A broker has one run, unless a test crashes it. */
export class BrokerRun {
  readonly #premises: Premises;
  readonly #changes: RunChanges;
  readonly #logger: Logger;
  readonly #teardown = new Teardown();
  readonly #listeners: ProtocolListener[] = [];
  #phase: BrokerStatus = 'starting';
  #site: Site | undefined;

  constructor(premises: Premises, changes: RunChanges = {}) {
    this.#premises = premises;
    this.#changes = changes;
    this.#logger = changes.logger ?? premises.logger;
    premises.status = () => this.#status();
  }

  async start(): Promise<Started> {
    return this.#start().catch((error: unknown) => this.#teardown.abort(error));
  }

  stop(): Promise<void> {
    if (this.#phase !== 'crashed') this.#phase = 'stopping';
    return this.#teardown.run();
  }

  /** Drops every client with no goodbye. The run has still to be stopped. */
  cutOff(): void {
    this.#phase = 'crashed';
    for (const listener of this.#listeners) listener.cutOff();
  }

  async #start(): Promise<Started> {
    const { settings, host, tls, http, openStores, settleLogins } = this.#premises;
    const [teardown, listeners] = [this.#teardown, this.#listeners];
    const listening = new Teardown();
    listening.add(() => stopAll(listeners));
    teardown.add(() => listening.run());
    const advertisedHost = settings.advertisedHost ?? (isWildcard(host) ? undefined : settings.host);
    // Ports first, so that a taken one is reported before a long recovery and before any file is created.
    const ports = await this.#bind(advertisedHost);

    const openSite =
      settings.zookeeper === undefined
        ? singleNodeSite(settings, this.#changes.openBackend)
        : (await import('./cluster-site.ts')).clusterSite(settings, host, ports, tls, openStores);
    const { site, view } = await openCore(settings, this.#logger, teardown, ports, openSite, this.#changes.instruments);
    this.#site = site;
    await settleLogins(view);
    // Again, so that handlers stop before the store under them does.
    teardown.add(() => listening.run());
    teardown.add(async () => (this.#phase === 'crashed' ? undefined : http.drain()));
    const protocols = new Map<string, RunningProtocol>();
    for (const listener of listeners) {
      const running = await listener.start(view);
      protocols.set(listener.handler.name, running);
      if (running.http) http.mount(listener.handler.name, running.http);
    }
    const endpointOf = this.#endpointOf.bind(this);
    for (const routes of ownRoutes({ broker: view, settings, advertisedHost, endpointOf })) http.mountOwn(routes);
    const metrics = metricsRoutes(view, site.placement.storage.syncTimes);
    teardown.add(() => metrics.stop());
    http.mountOwn(metrics);
    const { membership } = site;
    if (membership) {
      membership.onChange((isConnected) => {
        for (const listener of listeners) listener.turnAway(!isConnected);
      });
      teardown.add(() => membership.leave());
      await membership.join();
    }
    this.#phase = 'ready';
    return { endpoints: this.#endpointsOf(ports, advertisedHost), view, protocols };
  }

  async #bind(advertisedHost: string | undefined): Promise<Listener[]> {
    const { settings, host, tls } = this.#premises;
    const listeners = this.#listeners;
    const shared = { host, advertisedHost, maxConnections: settings.maxConnections, logger: this.#logger, tls };
    const earlierPort = (name: string): number | undefined =>
      this.#changes.listeners?.find(({ protocol }) => protocol === name)?.port;
    for (const [handler, port] of builtInProtocols(settings)) {
      listeners.push(new ProtocolListener(handler, { ...shared, port: earlierPort(handler.name) ?? port }));
    }
    const ownEndpoints = [...listeners.map(({ handler }) => handler.name), 'http'];
    if (settings.zookeeper !== undefined) ownEndpoints.push('peer');
    for (const [handler, wanted] of await loadPlugins(settings.protocols ?? [], ownEndpoints)) {
      const port = earlierPort(handler.name) ?? wanted;
      listeners.push(new ProtocolListener(handler, { ...shared, port, portSetting: 'its port in protocols' }));
    }
    for (const listener of listeners) await listener.bind();
    const isEncrypted = tls !== undefined;
    return [
      ...listeners.map(({ handler, port }) => ({ protocol: handler.name, host, port, isEncrypted })),
      { protocol: 'http', host, port: await this.#premises.bindHttp(), isEncrypted },
    ];
  }

  #endpointsOf(ports: readonly Listener[], advertisedHost = '127.0.0.1'): Endpoints {
    const entries = ports.map(({ protocol, port }) => [
      protocol,
      this.#endpointOf(protocol, { host: advertisedHost, port }),
    ]);
    return Object.fromEntries(entries) as Endpoints;
  }

  #endpointOf(protocol: string, address: Address): string {
    const [authority, isEncrypted] = [authorityOf(address), this.#premises.tls !== undefined];
    const handler = this.#listeners.find((listener) => listener.handler.name === protocol)?.handler;
    return handler ? handler.endpoint(authority, isEncrypted) : `http${isEncrypted ? 's' : ''}://${authority}`;
  }

  #status(): BrokerStatus {
    if (this.#site?.placement.storage.failure && this.#phase !== 'crashed') return 'failed';
    return this.#phase === 'ready' && this.#site?.membership?.isConnected === false ? 'disconnected' : this.#phase;
  }
}

/** Waits for every listener, even if one fails, since the store must not close under any of them. */
async function stopAll(listeners: readonly ProtocolListener[]): Promise<void> {
  for (const outcome of await Promise.allSettled(listeners.map((listener) => listener.stop()))) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}
