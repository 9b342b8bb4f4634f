import type { Timer } from '../../../storage/clock.ts';
import { StorageError } from '../../../storage/errors.ts';
import type { ClientConnection } from '../../handler.ts';
import type { Channels } from '../channel/channels.ts';
import { CLOSE_TIMEOUT_MS, HANDSHAKE_TIMEOUT_MS, OWNER_WAIT_MS } from '../limits.ts';
import type { RelayedRequest } from '../relay/relayed-clients.ts';
import type { OwnerStream } from '../relay/relays.ts';
import type { ConnectionFaults } from '../test-profile/connection-faults.ts';
import { VirtualHost } from '../topology/virtual-host.ts';
import { AmqpError, asAmqpError, hostHasLeft, type MethodId, malformed, NO_METHOD } from '../wire/errors.ts';
import { BODY_FRAME, HEADER_FRAME, HEARTBEAT_FRAME, METHOD_FRAME } from '../wire/frames.ts';
import type { MessageFrames } from '../wire/message-frames.ts';
import { decodeMethod } from '../wire/method-codec.ts';
import { type Method, methodNumber } from '../wire/methods.ts';
import { SHUTDOWN_REASON } from './evictions.ts';
import { checkAdmitted, findHost, readmitted, unserved } from './find-host.ts';
import { Handshake } from './handshake.ts';
import { logRefusal } from './log-refusal.ts';
import { clientNameOf, openSession } from './open-session.ts';
import { hasCapability } from './server-properties.ts';
import type { Login, OpenRequest, Server, Session } from './session.ts';
import { Transport, type TransportListener } from './transport.ts';

const CLOSE = methodNumber('connection.close');
const OPEN: MethodId = { classId: 10, methodId: 40 };
const CLOSE_OK = methodNumber('connection.close-ok');

function methodIdAt(type: number, buffer: Buffer, start: number, end: number): MethodId {
  if (type !== METHOD_FRAME || end - start < 4) return NO_METHOD;
  return { classId: buffer.readUInt16BE(start), methodId: buffer.readUInt16BE(start + 2) };
}

/**
 * One client, from its protocol header to the closing of its socket. However it ends, the commands already received are
 * carried out and stored first, and only then is the last frame sent.
 */
export class Connection implements TransportListener {
  readonly #server: Server;
  readonly #client: ClientConnection;
  readonly #transport: Transport;
  readonly #handshake: Handshake;
  readonly #onGone: () => void;
  readonly #relayed: RelayedRequest | undefined;
  readonly #faults: ConnectionFaults | undefined;
  /** Both are set once the connection is open. */
  #session: Session | undefined;
  #channels: Channels | undefined;
  /** Set once it is closing. Resolves when only the socket is left, and never rejects. */
  #closing: Promise<void> | undefined;
  /** First for the handshake, then for finding the virtual host, and last for the close. */
  #deadline: Timer | undefined;
  /** The first reason that the broker had to close the connection. */
  #failure: { readonly error: AmqpError; readonly method: MethodId } | undefined;
  /** Set while the virtual host is looked for. */
  #search: AbortController | undefined;
  #isInHandshakeStep = false;
  #isSocketClosed = false;

  /** With `relayed`, another broker has taken the client as far as `connection.open`. */
  constructor(server: Server, client: ClientConnection, onGone: () => void, relayed?: RelayedRequest) {
    this.#server = server;
    this.#client = client;
    this.#onGone = onGone;
    this.#relayed = relayed;
    this.#transport = new Transport(client.socket, server, this);
    this.#handshake = new Handshake(server, client, this.#transport);
    this.#faults = server.faultsOn?.({ transport: this.#transport, hangUp: () => this.#hangUp() });
    this.#deadline = server.broker.livenessClock.setTimer(HANDSHAKE_TIMEOUT_MS, () => {
      this.drop({ timeoutMs: HANDSHAKE_TIMEOUT_MS }, 'closing a connection that did not finish its handshake in time');
    });
    if (!relayed) return;
    this.#handshake.adopt(relayed.request);
    void this.#stepHandshake(OPEN, () => this.#enter(readmitted(server, client, relayed.request), undefined));
  }

  get wantsFrames(): boolean {
    return !this.#isInHandshakeStep || this.#closing !== undefined;
  }

  get isAwaitingHost(): boolean {
    return this.#isInHandshakeStep && this.#search !== undefined;
  }

  async stop(): Promise<void> {
    await this.dismiss();
    this.#deadline?.cancel();
    this.#transport.end();
  }

  /** Closes the connection because the broker that the client is connected to stops. */
  dismiss(): Promise<void> {
    if (!this.#closing)
      this.#failure = { error: new AmqpError('CONNECTION_FORCED', SHUTDOWN_REASON), method: NO_METHOD };
    return this.#close();
  }

  drop(fields: object, message: string): void {
    this.#client.logger.warn(fields, message);
    void this.#close();
    this.#transport.destroy();
  }

  onProtocolHeader(isSupported: boolean): void {
    if (isSupported) {
      this.#handshake.start();
      return;
    }
    this.#client.logger.warn({}, 'closing a connection that does not speak AMQP 0-9-1');
    this.#hangUp();
  }

  onFrame(type: number, channel: number, buffer: Buffer, start: number, end: number): void {
    if (this.#closing) {
      if (type === METHOD_FRAME && channel === 0 && end - start >= 4)
        this.#onMethodWhileClosing(buffer.readUInt32BE(start));
      return;
    }
    try {
      this.#route(type, channel, buffer, start, end);
    } catch (error) {
      this.#fail(asAmqpError(error), methodIdAt(type, buffer, start, end));
    }
  }

  onMessage(frames: MessageFrames): boolean {
    return !this.#closing && this.#channels !== undefined && this.#channels.onMessage(frames);
  }

  onUnreadable(error: unknown): void {
    this.#fail(asAmqpError(error), NO_METHOD);
    // The client's `close-ok` could not be recognised.
    this.#hangUp();
  }

  onSilence(): void {
    this.#client.logger.warn({}, 'closing a connection that missed its heartbeats');
    void this.#close();
    if (this.#relayed) void this.#relayed.dropAtRelay().then(() => this.#transport.destroy());
    else this.#transport.destroy();
  }

  onBlocked(reason: string | undefined): void {
    const { output } = this.#transport;
    this.#client.logger.info({ reason }, reason ? 'connection blocked' : 'connection unblocked');
    if (!hasCapability(this.#handshake.clientProperties, 'connection.blocked')) return;
    if (reason) output.send(0, 'connection.blocked', { reason });
    else output.send(0, 'connection.unblocked', {});
  }

  onSocketClosed(): void {
    this.#isSocketClosed = true;
    if (this.#channels && !this.#closing) this.#client.logger.info({}, 'client left without closing its connection');
    this.#deadline?.cancel();
    void this.#close().then(this.#onGone);
  }

  #route(type: number, channel: number, buffer: Buffer, start: number, end: number): void {
    const isChannelFrame = type === METHOD_FRAME || type === HEADER_FRAME || type === BODY_FRAME;
    if (channel !== 0 && isChannelFrame) {
      if (!this.#channels)
        throw new AmqpError('CHANNEL_ERROR', `unexpected frame on channel ${channel} before 'connection.open'`);
      this.#channels.onFrame(type, channel, buffer, start, end);
    } else if (type === METHOD_FRAME) {
      const method = decodeMethod(buffer, start, end);
      const pending = this.#faults
        ? this.#faults.onConnectionMethod(method, () => this.#onMethod(method))
        : this.#onMethod(method);
      pending?.catch((error) => this.#fail(asAmqpError(error), method));
    } else if (!isChannelFrame && type !== HEARTBEAT_FRAME) {
      throw malformed(`type ${type}: unknown_frame`);
    } else if (type !== HEARTBEAT_FRAME || channel !== 0) {
      throw new AmqpError('UNEXPECTED_FRAME', `type ${type} on channel ${channel}`);
    }
  }

  #onMethod(method: Method): Promise<void> | undefined {
    // A fault can have held it back until now.
    if (this.#closing) return undefined;
    if (method.name === 'connection.close') this.#answerClose();
    else if (!this.#channels) return this.#stepHandshake(method, () => this.#onHandshakeMethod(method));
    else if (method.name === 'connection.update-secret') this.#answerUpdateSecret();
    else throw new AmqpError('CHANNEL_ERROR', `unexpected method '${method.name}' on channel 0 of an open connection`);
    return undefined;
  }

  /** No login expires, so there is nothing to renew. RabbitMQ answers the same for users with passwords. */
  #answerUpdateSecret(): void {
    this.#transport.output.send(0, 'connection.update-secret-ok', {});
  }

  #onMethodWhileClosing(method: number): void {
    if (method === CLOSE) this.#answerClose();
    else if (method === CLOSE_OK) this.#hangUp();
  }

  async #stepHandshake(method: MethodId, step: () => Promise<void>): Promise<void> {
    this.#isInHandshakeStep = true;
    try {
      await step();
    } catch (error) {
      if (!this.#search?.signal.aborted) this.#fail(asAmqpError(error), method);
    }
    this.#isInHandshakeStep = false;
    this.#transport.readSoon();
  }

  async #onHandshakeMethod(method: Method): Promise<void> {
    const request = await this.#handshake.step(method);
    if (request && !this.#closing) await this.#enter(request, this.#client);
  }

  /** Opens the connection here or, given `toRelay`, hands its socket over to a relay. */
  async #enter(request: OpenRequest, toRelay: ClientConnection | undefined): Promise<void> {
    const server = this.#server;
    const name = request.virtualHost;
    checkAdmitted(server, request);
    this.#client.identify?.({ user: request.user.name, client: clientNameOf(request), virtualHost: name });
    let place: VirtualHost | OwnerStream | undefined = server.virtualHosts.get(name);
    if (!place) {
      this.#deadline?.cancel();
      this.#deadline = server.broker.livenessClock.setTimer(OWNER_WAIT_MS, () => this.#fail(unserved(name), OPEN));
      this.#search = new AbortController();
      place = await findHost(server, request, toRelay, this.#search.signal);
    }
    if (place instanceof VirtualHost) {
      if (this.#closing) return;
      // Again, because nobody has told a waiting client of a deletion or a move.
      checkAdmitted(server, request);
      if (place.isClosing) throw unserved(name);
      this.#open({ ...request, virtualHost: place });
    } else if (this.#closing || this.#client.socket.destroyed) {
      place.abandon();
    } else {
      this.#deadline?.cancel();
      place.relay(this.#transport.detach());
      this.#onGone();
    }
  }

  #open(login: Login): void {
    const [server, transport] = [this.#server, this.#transport];
    // The loss of a bundle can fail a write in any way, before the virtual host has been told of it.
    const isOfMove = ({ cause }: AmqpError): boolean =>
      cause instanceof StorageError && !server.virtualHosts.isOwned(login.virtualHost.name);
    const fail: Session['fail'] = (error, method) => this.#fail(isOfMove(error) ? hostHasLeft() : error, method);
    const closed = async (): Promise<void> => this.#closing;
    const parts = { server, client: this.#client, transport, fail, closed, faults: this.#faults };
    const { session, channels } = openSession(login, parts);
    this.#deadline?.cancel();
    this.#session = session;
    this.#channels = channels;
    server.history.wake();
    server.virtualHosts.churn.connectionsOpened++;
    server.connections.add(session);
    session.virtualHost.connectionCount++;
    transport.output.send(0, 'connection.open-ok', { reserved: '' });
    this.#client.logger.debug({ user: login.user.name, virtualHost: login.virtualHost.name }, 'connection opened');
  }

  #fail(error: AmqpError, method: MethodId): void {
    logRefusal(
      this.#client.logger,
      error,
      { classId: method.classId, methodId: method.methodId },
      'closing a connection',
    );
    this.#failure ??= { error, method };
    void this.#close();
  }

  #answerClose(): void {
    this.#transport.discardInput();
    void this.#close().then(() => {
      // After a failure, `close-ok` follows our own `close`, so the client cannot take it to mean that all was stored.
      this.#transport.output.send(0, 'connection.close-ok', {});
      this.#transport.end();
    });
  }

  #hangUp(): void {
    this.#transport.discardInput();
    void this.#close().then(() => this.#transport.end());
  }

  #close(): Promise<void> {
    // Set before any channel is touched, since closing one can fail the connection and so come back here.
    this.#closing ??= Promise.resolve().then(() => this.#windDown());
    return this.#closing;
  }

  async #windDown(): Promise<void> {
    this.#search?.abort();
    this.#deadline?.cancel();
    this.#transport.gate.dispose();
    if (this.#session) {
      this.#server.history.wake();
      await this.#channels?.close();
      this.#server.connections.delete(this.#session);
      this.#session.virtualHost.connectionCount--;
      this.#server.virtualHosts.churn.connectionsClosed++;
    }
    if (this.#isSocketClosed) return;
    this.#transport.readSoon();
    this.#deadline = this.#server.broker.livenessClock.setTimer(CLOSE_TIMEOUT_MS, () => this.#transport.destroy());
    if (!this.#failure) return;
    const { error, method } = this.#failure;
    if (this.#handshake.mayExplain(error))
      this.#transport.output.send(0, 'connection.close', error.closeFields(method));
    else this.#transport.end();
  }
}
