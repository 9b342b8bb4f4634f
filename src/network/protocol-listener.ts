import { createServer, type Server, type Socket } from 'node:net';
import type { BrokerView, ClientConnection, ProtocolHandler, RunningProtocol } from '../../protocols/handler.ts';
import { authorityOf, isLoopback, plainAddress } from './addresses.ts';
import { lendingSocket } from './lending-socket.ts';
import { type ListenOptions, listen } from './listen.ts';
import { OpenSockets } from './open-sockets.ts';
import { securityOf, startsTlsHandshake } from './socket-security.ts';
import type { Tls } from './tls/tls.ts';
import type { TlsGate } from './tls/tls-gate.ts';

/** How long clients have, at shutdown, to read what was sent and hang up. */
const DRAIN_MS = 1000;
/** Lets a protocol tell its clients why they are sent away. */
const GOODBYE_MS = 250;
const KEEP_ALIVE_DELAY_MS = 60_000;

export interface ProtocolListenerOptions extends Omit<ListenOptions, 'name'> {
  /** Without it, each client is told the address that it reached. */
  readonly advertisedHost: string | undefined;
  readonly tls?: Tls | undefined;
}

/** Owns one protocol's port and sockets. Clients that connect before the handler has started wait for it. */
export class ProtocolListener {
  readonly handler: ProtocolHandler;
  readonly #options: ProtocolListenerOptions;
  readonly #server: Server;
  readonly #gate: TlsGate | undefined;
  readonly #sockets: OpenSockets;
  #port = 0;
  #running: RunningProtocol | undefined;
  #selfId: number | undefined;
  #isTurningAway = false;

  constructor(handler: ProtocolHandler, options: ProtocolListenerOptions) {
    this.handler = handler;
    this.#options = options;
    this.#sockets = new OpenSockets(handler.name, options.logger);
    const socketOptions = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_DELAY_MS };
    const { tls } = options;
    const gate = tls?.gate({
      protocol: handler.name,
      clientCertificates: tls.clientCertificates,
      onSecure: (socket) => this.#track(socket),
    });
    this.#gate = gate;
    // TLS reads the handle itself, and hands out chunks that may be kept.
    const lends = handler.borrowsInput === true && !gate;
    this.#server = createServer({ ...socketOptions, pauseOnConnect: lends }, (socket) =>
      gate ? gate.accept(socket) : this.#track(lends ? lendingSocket(socket) : socket),
    );
  }

  get port(): number {
    return this.#port;
  }

  async bind(): Promise<void> {
    this.#port = await listen(this.#server, { ...this.#options, name: this.handler.name });
  }

  async start(broker: BrokerView): Promise<RunningProtocol> {
    const running = await this.handler.start({
      ...broker,
      logger: broker.logger.child({ protocol: this.handler.name }),
    });
    broker.operations.connections.register(this.handler.name, this.#sockets);
    this.#running = running;
    this.#selfId = broker.ownership.self.id;
    for (const socket of this.#sockets) this.#handOver(running, socket);
    return running;
  }

  /** Sends every client elsewhere, from now until further notice. */
  turnAway(isTurningAway: boolean): void {
    this.#isTurningAway = isTurningAway;
    if (!isTurningAway) return;
    const sockets = [...this.#sockets];
    const hangUp = (): void => {
      for (const socket of sockets) socket.destroy();
    };
    setTimeout(hangUp, GOODBYE_MS).unref();
  }

  /** Drops every client with no goodbye, as the death of the process would. */
  cutOff(): void {
    this.#isTurningAway = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#gate?.close();
    try {
      await this.#running?.stop();
    } finally {
      // Reading on matters: closing a socket with unread input resets it, and the client may lose our last replies.
      for (const socket of this.#sockets) socket.removeAllListeners('data').resume().end();
      const deadline = setTimeout(() => {
        for (const socket of this.#sockets) socket.destroy();
      }, DRAIN_MS);
      await closed;
      clearTimeout(deadline);
    }
  }

  #track(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on('close', () => this.#sockets.delete(socket));
    socket.on('error', (err) => this.#options.logger.debug({ protocol: this.handler.name, err }, 'connection lost'));
    if (this.#running) this.#handOver(this.#running, socket);
  }

  #handOver(running: RunningProtocol, socket: Socket): void {
    const { remoteAddress, remotePort, localAddress } = socket;
    if (this.#isTurningAway || socket.destroyed || !remoteAddress || !remotePort || !localAddress) {
      socket.destroy();
      return;
    }
    const remote = { host: plainAddress(remoteAddress), port: remotePort };
    const advertised = { host: this.#options.advertisedHost ?? plainAddress(localAddress), port: this.#port };
    const security = securityOf(socket);
    const connection: ClientConnection = {
      socket,
      remote,
      isLoopback: isLoopback(remoteAddress),
      encryption: security?.encryption,
      certifiedName: security?.certifiedName,
      logger: this.#options.logger.child({ protocol: this.handler.name, client: authorityOf(remote) }),
      identify: (identity) => this.#sockets.identify(socket, identity),
      advertisedAddress: ({ id, addresses }) => (id !== this.#selfId && addresses?.[this.handler.name]) || advertised,
    };
    if (!security) noteStrayTls(connection);
    try {
      running.accept(connection);
    } catch (err) {
      connection.logger.error({ err }, 'the protocol could not take a connection');
      socket.destroy();
    }
  }
}

/** The handler refuses the bytes as it sees fit, but could not say what they are. */
function noteStrayTls({ socket, logger }: ClientConnection): void {
  // Unlike `once`, this does not start the flow.
  socket.prependOnceListener('data', (first: Buffer | string) => {
    if (typeof first === 'string' || first.length < 2 || !startsTlsHandshake(first)) return;
    logger.warn({}, 'the client seems to speak TLS, and this broker has no --tls-cert');
  });
}
