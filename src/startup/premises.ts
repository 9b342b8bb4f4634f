import type { BrokerView } from '../../protocols/handler.ts';
import type { Logger } from '../../storage/logger.ts';
import { Teardown } from '../../storage/teardown.ts';
import { checkClusterSettings } from '../config/cluster-settings.ts';
import type { BrokerSettings } from '../config/settings.ts';
import { tlsSettingsOf } from '../config/tls-settings.ts';
import { resolveListenAddress } from '../network/addresses.ts';
import { type BrokerStatus, HttpServer } from '../network/http-server.ts';
import type { Tls } from '../network/tls/tls.ts';
import type { SharedBackendOpener } from './cluster-site.ts';
import { prepareLogins } from './login-rules.ts';

/** What a broker runs in. It outlasts a crash that a test stages, so that the test can ask over HTTP for the restart. */
export interface Premises {
  readonly settings: BrokerSettings;
  readonly logger: Logger;
  /** The address to listen on. */
  readonly host: string;
  readonly tls: Tls | undefined;
  readonly http: HttpServer;
  readonly openStores: SharedBackendOpener | undefined;
  /** Closes all of this, after what is added to it. */
  readonly teardown: Teardown;
  /** The present run's. */
  status: () => BrokerStatus;
  settleLogins(broker: BrokerView): Promise<void>;
  /** Binds the first time, and resolves to the port. */
  bindHttp(): Promise<number>;
}

/** Refuses settings that cannot work. No port is bound yet. */
export async function openPremises(
  settings: BrokerSettings,
  logger: Logger,
  openStores?: SharedBackendOpener,
): Promise<Premises> {
  const host = await resolveListenAddress(settings.host);
  const settleLogins = await prepareLogins(settings, host);
  checkClusterSettings(settings, host);

  const teardown = new Teardown();
  const tlsSettings = tlsSettingsOf(settings);
  const tls = tlsSettings && (await (await import('../network/tls/tls.ts')).openTls(tlsSettings, logger));
  if (tls) teardown.add(() => tls.close());
  const http: HttpServer = new HttpServer(() => premises.status(), logger, tls);
  teardown.add(() => http.stop());
  let bound: Promise<number> | undefined;
  const premises: Premises = {
    settings,
    logger,
    host,
    tls,
    http,
    openStores,
    teardown,
    status: () => 'starting',
    settleLogins,
    bindHttp() {
      bound ??= http.bind({ host, port: settings.httpPort, maxConnections: settings.maxConnections, logger });
      return bound;
    },
  };
  return premises;
}
