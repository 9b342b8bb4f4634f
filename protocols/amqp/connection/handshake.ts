import { Socket } from 'node:net';
import type { Principal } from '../../../broker/access.ts';
import { TooManyLoginsError } from '../../../broker/users/hashing-queue.ts';
import type { Address, ClientConnection } from '../../handler.ts';
import { HEARTBEAT_SECONDS, MAX_FRAME_BYTES, MIN_FRAME_BYTES } from '../limits.ts';
import { AmqpError } from '../wire/errors.ts';
import { EMPTY_TABLE, type FieldTable } from '../wire/field-value.ts';
import type { Fields, Method } from '../wire/methods.ts';
import { mechanismsFor } from './mechanisms.ts';
import { hasCapability } from './server-properties.ts';
import type { OpenRequest, Server, Tuning } from './session.ts';
import type { Transport } from './transport.ts';

const NO_CERTIFICATE = 'the client showed no verified certificate with a common name';

function checkNegotiated(name: string, value: number, min: number, max: number): void {
  if (value >= min && value <= max) return;
  throw new AmqpError('NOT_ALLOWED', `negotiated ${name} = ${value} is outside the allowed range of ${min} to ${max}`);
}

function localAddress({ socket }: ClientConnection): Address {
  const isNetwork = socket instanceof Socket;
  return { host: (isNetwork && socket.localAddress) || 'unknown', port: (isNetwork && socket.localPort) || 0 };
}

/** The exchange from `connection.start` to `connection.open`. */
export class Handshake {
  readonly #server: Server;
  readonly #client: ClientConnection;
  readonly #transport: Transport;
  #clientProperties = EMPTY_TABLE;
  #hasReadProperties = false;
  #user: Principal | undefined;
  #userId: string | undefined;
  #mechanism = '';
  #tuning: Tuning | undefined;

  constructor(server: Server, client: ClientConnection, transport: Transport) {
    this.#server = server;
    this.#client = client;
    this.#transport = transport;
  }

  start(): void {
    this.#transport.output.send(0, 'connection.start', {
      major: 0,
      minor: 9,
      serverProperties: this.#server.properties,
      mechanisms: Buffer.from([...mechanismsFor(this.#client).keys()].join(' ')),
      locales: Buffer.from('en_US'),
    });
  }

  /** Takes the place of the exchange, which the client has had with a relaying broker. */
  adopt(request: OpenRequest): void {
    this.#clientProperties = request.clientProperties;
    this.#user = request.user;
    this.#tuning = request;
    this.#transport.skipProtocolHeader();
    this.#transport.tune(request.maxFrameBytes, request.heartbeatSeconds);
  }

  get clientProperties(): FieldTable {
    return this.#clientProperties;
  }

  /** Takes the client's next method, and resolves to its request after the last. */
  async step(method: Method): Promise<OpenRequest | undefined> {
    const user = this.#user;
    const tuning = this.#tuning;
    if (!user && method.name === 'connection.start-ok') {
      await this.#authenticate(method.fields);
    } else if (user && !tuning && method.name === 'connection.tune-ok') {
      this.#tune(method.fields);
    } else if (user && tuning && method.name === 'connection.open') {
      if (this.#server.broker.users.idOf(user.name) !== this.#userId) {
        throw new AmqpError('CONNECTION_FORCED', `user '${user.name}' is deleted`);
      }
      const { virtualHost } = method.fields;
      const login = { user, mechanism: this.#mechanism, clientProperties: this.#clientProperties };
      return { ...tuning, ...login, virtualHost, local: localAddress(this.#client) };
    } else {
      throw new AmqpError('COMMAND_INVALID', `unexpected method '${method.name}' while the connection is opening`);
    }
    return undefined;
  }

  /** Before tuning, RabbitMQ just drops the socket, unless the client asked to be told of a refused login. */
  mayExplain(error: AmqpError): boolean {
    if (this.#tuning) return true;
    if (error.replyName !== 'ACCESS_REFUSED') return false;
    // Only a test's fault refuses a login before the client's capabilities have been read.
    return !this.#hasReadProperties || hasCapability(this.#clientProperties, 'authentication_failure_close');
  }

  async #authenticate({ clientProperties, mechanism, response }: Fields<'connection.start-ok'>): Promise<void> {
    this.#clientProperties = clientProperties;
    this.#hasReadProperties = true;
    this.#mechanism = mechanism;
    const readResponse = mechanismsFor(this.#client).get(mechanism);
    if (!readResponse && mechanism !== 'EXTERNAL') {
      throw new AmqpError('COMMAND_INVALID', `unknown authentication mechanism '${mechanism}'`);
    }
    const claim = readResponse?.(response);
    this.#user = claim && (await this.#logIn(claim.username, claim.password));
    if (!this.#user) {
      // The name is logged only if it is a user's, since a password is easily sent in its place.
      const who = claim ? { user: this.#server.broker.users.get(claim.username)?.name } : { reason: NO_CERTIFICATE };
      this.#client.logger.warn({ ...who, mechanism, certifiedName: this.#client.certifiedName }, 'login refused');
      const detail = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
      throw new AmqpError('ACCESS_REFUSED', detail);
    }
    this.#userId = this.#server.broker.users.idOf(this.#user.name);
    const offer = { channelMax: this.#server.maxChannels, frameMax: MAX_FRAME_BYTES, heartbeat: HEARTBEAT_SECONDS };
    this.#transport.output.send(0, 'connection.tune', offer);
  }

  async #logIn(username: string, password: string | undefined): Promise<Principal | undefined> {
    const { access } = this.#server.broker;
    if (password === undefined) return access.admit(this.#client, username);
    try {
      return await access.authenticate(this.#client, { username, password });
    } catch (error) {
      throw error instanceof TooManyLoginsError ? new AmqpError('CONNECTION_FORCED', error.message) : error;
    }
  }

  #tune({ channelMax, frameMax, heartbeat }: Fields<'connection.tune-ok'>): void {
    checkNegotiated('channel_max', channelMax, 1, this.#server.maxChannels);
    checkNegotiated('frame_max', frameMax, MIN_FRAME_BYTES, MAX_FRAME_BYTES);
    this.#tuning = { maxChannels: channelMax, maxFrameBytes: frameMax, heartbeatSeconds: heartbeat };
    this.#transport.tune(frameMax, heartbeat);
  }
}
