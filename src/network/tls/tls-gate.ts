import type { Socket } from 'node:net';
import { createServer, type Server, type TLSSocket } from 'node:tls';
import type { Clock, Timer } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import { authorityOf, plainAddress } from '../addresses.ts';
import { noteSecurity, startsTlsHandshake } from '../socket-security.ts';
import { type Credentials, reasonOf } from './credentials.ts';

/** From accepting the connection to the end of the handshake, however steadily the client sends. */
export const HANDSHAKE_TIMEOUT_MS = 10_000;

export type ClientCertificates = 'ignored' | 'optional' | 'required';

export interface GateOptions {
  /** Names the port in the log. */
  readonly protocol: string;
  readonly clientCertificates: ClientCertificates;
  /** Gets a socket that is not yet flowing, and that `securityOf` knows. */
  onSecure(socket: TLSSocket): void;
  /** Gets a client that does not speak TLS, paused and with nothing read. Without it, such a client is refused. */
  onPlaintext?(socket: Socket): void;
}

interface Handshake {
  /** Kept, since a socket that has closed no longer says. */
  readonly client: string;
  readonly deadline: Timer;
}

/** Node gives no public way from a server's TLS socket to the socket under it. */
const rawOf = (socket: TLSSocket): Socket => (socket as TLSSocket & { _parent: Socket })._parent;

/**
 * Takes one port's connections through the TLS handshake. The port's own server goes on counting them, so those in a
 * handshake count towards its limit.
 */
export class TlsGate {
  readonly #credentials: () => Credentials;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #options: GateOptions;
  readonly #underWay = new Map<Socket, Handshake>();
  /** It listens on no port. */
  #engine: { readonly credentials: Credentials; readonly server: Server } | undefined;

  constructor(credentials: () => Credentials, clock: Clock, logger: Logger, options: GateOptions) {
    this.#credentials = credentials;
    this.#clock = clock;
    this.#logger = logger;
    this.#options = options;
  }

  accept(raw: Socket): void {
    const client = authorityOf({ host: plainAddress(raw.remoteAddress ?? ''), port: raw.remotePort ?? 0 });
    const giveUp = (): void => this.#refuse(raw, `the handshake took longer than ${HANDSHAKE_TIMEOUT_MS} ms`);
    this.#underWay.set(raw, { client, deadline: this.#clock.setTimer(HANDSHAKE_TIMEOUT_MS, giveUp) });
    // A load balancer's probe connects and hangs up, which is not worth a line.
    const leave = (): void => {
      this.#finish(raw);
      raw.destroy();
    };
    raw.on('error', () => raw.destroy());
    raw.on('end', leave).on('close', leave);
    raw.once('data', (first: Buffer) => {
      raw.off('end', leave).off('close', leave).pause().unshift(first);
      if (startsTlsHandshake(first)) this.#server().emit('connection', raw);
      else if (!this.#options.onPlaintext) this.#refuse(raw, 'the client speaks plaintext, and this port needs TLS');
      else if (this.#finish(raw)) this.#options.onPlaintext(raw);
    });
  }

  /** Ends the handshakes under way. The port must have stopped accepting. */
  close(): void {
    for (const raw of this.#underWay.keys()) {
      this.#finish(raw);
      raw.destroy();
    }
  }

  #server(): Server {
    const credentials = this.#credentials();
    if (this.#engine?.credentials === credentials) return this.#engine.server;
    const { clientCertificates } = this.#options;
    const server = createServer({
      ...credentials.context,
      requestCert: clientCertificates !== 'ignored',
      rejectUnauthorized: clientCertificates === 'required',
    });
    server.on('secureConnection', (socket) => this.#admit(socket));
    server.on('tlsClientError', (error, socket) => this.#refuse(rawOf(socket), explain(error, socket)));
    this.#engine = { credentials, server };
    return server;
  }

  #admit(socket: TLSSocket): void {
    // Node reports a record that fails its check, and would leave the socket open.
    socket.on('error', () => socket.destroy());
    const certificate = socket.getPeerCertificate();
    const isCertified = certificate.raw !== undefined;
    if (isCertified && !socket.authorized) {
      this.#refuse(rawOf(socket), distrustOf(socket));
    } else if (this.#finish(rawOf(socket))) {
      // Several common names come as an array, and name nobody in particular.
      const name: unknown = certificate.subject?.CN;
      const encryption = { version: socket.getProtocol() ?? '', cipher: socket.getCipher().standardName };
      noteSecurity(socket, { encryption, isCertified, certifiedName: typeof name === 'string' ? name : undefined });
      this.#options.onSecure(socket);
    }
  }

  #refuse(raw: Socket, reason: string): void {
    const client = this.#finish(raw)?.client;
    if (client) this.#logger.warn({ protocol: this.#options.protocol, client, reason }, 'a TLS handshake failed');
    raw.destroy();
  }

  /** Undefined if it has ended before. */
  #finish(raw: Socket): Handshake | undefined {
    const handshake = this.#underWay.get(raw);
    this.#underWay.delete(raw);
    handshake?.deadline.cancel();
    return handshake;
  }
}

function distrustOf({ authorizationError }: TLSSocket): string {
  return `the client's certificate does not pass against --tls-client-ca (${authorizationError})`;
}

function explain(error: NodeJS.ErrnoException, socket: TLSSocket): string {
  if (socket.authorizationError) return distrustOf(socket);
  if (error.code === 'ECONNRESET') return "the client hung up; it may not trust the broker's certificate";
  if (error.code === 'ERR_SSL_PEER_DID_NOT_RETURN_A_CERTIFICATE') return 'the client showed no certificate';
  if (error.code === 'ERR_SSL_UNSUPPORTED_PROTOCOL') return 'the client speaks neither TLS 1.2 nor TLS 1.3';
  const isAboutOurs = /_ALERT_(UNKNOWN_CA|\w*CERTIFICATE)/.test(error.code ?? '');
  return isAboutOurs ? `the client refused the broker's certificate (${reasonOf(error)})` : reasonOf(error);
}
