import { isIP, type Socket } from 'node:net';
import { connect, createSecureContext } from 'node:tls';
import type { Address } from '../../../protocols/handler.ts';
import { monotonicClock, wallClock } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { TlsSettings } from '../../config/tls-settings.ts';
import { CredentialWatcher } from './credential-watcher.ts';
import { type ClientCertificates, type GateOptions, TlsGate } from './tls-gate.ts';

/** What all of a broker's ports share. Only a broker with TLS loads this file. */
export interface Tls {
  /** What the settings ask of clients. */
  readonly clientCertificates: ClientCertificates;
  gate(options: GateOptions): TlsGate;
  /** Checks no certificate: the peer handshake proves who is at the other end of this very TLS session. */
  connectToPeer(address: Address): Socket;
  reload(): Promise<void>;
  close(): Promise<void>;
}

export async function openTls(settings: TlsSettings, logger: Logger): Promise<Tls> {
  const watcher = await CredentialWatcher.open(settings, { livenessClock: monotonicClock, wallClock, logger });
  const secureContext = createSecureContext({ minVersion: 'TLSv1.3', ca: [] });
  return {
    clientCertificates: settings.tlsClientCa === undefined ? 'ignored' : settings.tlsClientAuth,
    gate: (options) => new TlsGate(() => watcher.current, monotonicClock, logger, options),
    connectToPeer({ host, port }) {
      const servername = isIP(host) ? undefined : host;
      const socket = connect({ host, port, servername, secureContext, rejectUnauthorized: false });
      return socket
        .setNoDelay()
        .setKeepAlive(true)
        .on('error', (error) => socket.destroy(error));
    },
    reload: () => watcher.reload(),
    close: () => watcher.close(),
  };
}
