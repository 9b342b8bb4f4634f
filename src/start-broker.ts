import type { Logger } from '../storage/logger.ts';
import type { BrokerOptions } from './config/broker-options.ts';
import { type BrokerSettings, parseSettings, SETTINGS } from './config/settings.ts';
import { createLogger } from './logging.ts';
import { BrokerRun, type Endpoints } from './startup/broker-run.ts';
import type { SharedBackendOpener } from './startup/cluster-site.ts';
import { openPremises, type Premises } from './startup/premises.ts';

export type { Endpoints };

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
  const premises = await openPremises(settings, logger, openStores);
  const { endpoints, stop } =
    settings.profile === 'test'
      ? await (await import('./testing/server/test-rig.ts')).TestRig.start(premises)
      : await runOnce(premises);
  const reloadTls = (): Promise<void> =>
    premises.tls?.reload() ?? Promise.reject(new Error('this broker has no tlsCert'));
  return { endpoints, reloadTls, stop, [Symbol.asyncDispose]: stop };
}

async function runOnce(premises: Premises): Promise<Pick<Broker, 'endpoints' | 'stop'>> {
  const { teardown } = premises;
  const run = new BrokerRun(premises);
  const { endpoints } = await run.start().catch((error: unknown) => teardown.abort(error));
  teardown.add(() => run.stop());
  return { endpoints, stop: () => teardown.run() };
}
