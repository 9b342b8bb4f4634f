import type { Principal } from '../../../broker/access.ts';
import type { Arrival } from '../../../broker/arrival-budget.ts';
import type { Timer } from '../../../storage/clock.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import {
  IDLE_TIMEOUT_MS,
  LOGIN_TIMEOUT_MS,
  MAX_IN_FLIGHT_BYTES,
  MAX_IN_FLIGHT_REQUESTS,
  MAX_LOGIN_REQUEST_BYTES,
  MAX_READ_AHEAD_BYTES,
  MAX_REQUEST_BYTES,
  MAX_UNSENT_BYTES,
  READ_BYTES_PER_TURN,
} from '../limits.ts';
import { NO_RESPONSE, type RequestContext } from '../request-handler.ts';
import { Login } from '../sasl/login.ts';
import { bareTokenRequest } from '../sasl/sasl-authenticate.ts';
import { API_VERSIONS_KEY } from '../wire/codec.ts';
import { ProtocolError } from '../wire/protocol-error.ts';
import type { Api, ResponseOf } from '../wire/schema.ts';
import { CloseSignal } from './close-signal.ts';
import { FrameReceiver } from './frame-receiver.ts';
import { IdleTimer } from './idle-timer.ts';
import { ResponseQueue, type ResponseSlot } from './response-queue.ts';
import type { ParsedRequest, Router } from './router.ts';

/** Stands in until a client has logged in. No user has its name, so it may do nothing. */
const NOBODY: Principal = { name: '' };

/**
 * One client's requests, from bytes to responses. They take effect as if served one at a time, as in Kafka. The one
 * overlap is that a Produce starts once the previous one has handed its batches to the logs, so that they share a commit.
 */
export class Connection {
  readonly #client: ClientConnection;
  readonly #broker: BrokerView;
  readonly #router: Router;
  readonly #onDone: () => void;
  readonly #frames = new FrameReceiver(MAX_REQUEST_BYTES);
  readonly #closeSignal = new CloseSignal();
  readonly #responses: ResponseQueue;
  readonly #idleTimer: IdleTimer;
  readonly #arrival: Arrival;
  readonly #login: Login;
  #loginDeadline: Timer | undefined;
  #isReading = false;
  #clientId = '';
  /** Decoded, and waiting for its turn. */
  #waiting: ParsedRequest | undefined;
  /** Started, and not yet letting a pipelined request follow. */
  #blocker: ParsedRequest | undefined;
  #runningRequests = 0;
  #runningBytes = 0;
  #withdrawFromBackpressure: (() => void) | undefined;
  #advancing = false;
  #isResting = false;
  /** The socket has closed. Whole Produce requests that came before are still served: `acks=0` waits for no answer. */
  #socketClosed = false;
  /** No further request starts. */
  #ending = false;
  #onStopped: (() => void) | undefined;

  /** `onDone` is called when the socket has closed and no request is left running. */
  constructor(client: ClientConnection, broker: BrokerView, router: Router, onDone: () => void) {
    this.#client = client;
    this.#broker = broker;
    this.#router = router;
    this.#onDone = onDone;
    this.#login = new Login(broker, client);
    this.#responses = new ResponseQueue(client.socket, this.#afterWrite);
    this.#idleTimer = new IdleTimer(broker.livenessClock, IDLE_TIMEOUT_MS, () => this.#closeIfIdle());
    this.#arrival = broker.arrivals.track((reason) => {
      this.#fail(new ProtocolError(reason));
      client.socket.destroy();
    });
    client.socket.on('drain', this.#afterWrite);
    client.socket.on('close', () => this.#afterSocketClose());
    this.#startReading().catch((error) => this.#fail(error));
  }

  /** Resolves once the requests under way have been answered. */
  stop(): Promise<void> {
    this.#cancelTimers();
    return new Promise((resolve) => {
      this.#onStopped = resolve;
      this.#end();
    });
  }

  closeIfUser(name: string): void {
    if (this.#login.username === name)
      this.#fail(new ProtocolError(`the user ${JSON.stringify(name)} has been deleted`));
  }

  async #startReading(): Promise<void> {
    await this.#login.presume();
    this.#followLogin();
    this.#isReading = true;
    this.#client.socket.on('data', (chunk: Buffer) => {
      if (this.#ending) return;
      this.#idleTimer.touch();
      this.#frames.push(chunk);
      if (chunk.length >= READ_BYTES_PER_TURN) this.#restUntilNextTurn();
      this.#advance();
    });
    this.#advance();
  }

  /** Holds a client that has yet to log in to small frames and a deadline. */
  #followLogin(): void {
    const { principal, username, isRefused } = this.#login;
    if (username !== undefined) this.#client.identify?.({ user: username });
    this.#frames.maxFrameBytes = principal ? MAX_REQUEST_BYTES : MAX_LOGIN_REQUEST_BYTES;
    if (principal) {
      this.#loginDeadline?.cancel();
      this.#loginDeadline = undefined;
    } else if (!this.#ending && !this.#socketClosed) {
      this.#loginDeadline ??= this.#broker.livenessClock.setTimer(LOGIN_TIMEOUT_MS, () => {
        this.#fail(new ProtocolError(`the client did not log in within ${LOGIN_TIMEOUT_MS} ms`));
        this.#client.socket.destroy();
      });
    }
    if (isRefused) this.#end();
  }

  /** Node would read on until the socket is empty, and all that while no finished write would be followed by the next. */
  #restUntilNextTurn(): void {
    if (this.#isResting) return;
    this.#isResting = true;
    setImmediate(() => {
      this.#isResting = false;
      if (this.#ending) this.#client.socket.resume();
      else this.#advance();
    });
  }

  readonly #isStopping = (): boolean => this.#onStopped !== undefined;

  readonly #afterWrite = (): void => {
    this.#idleTimer.touch();
    this.#advance();
  };

  /** Starts whatever may start. Called after every event that could allow more. */
  #advance(): void {
    if (this.#advancing) return;
    this.#advancing = true;
    try {
      this.#startRequests();
    } catch (error) {
      this.#fail(error);
    }
    this.#advancing = false;
    this.#arrival.hold(this.#unservableBytes());
    const isHeldUp = this.#waiting !== undefined || this.#blocker?.handler.logsIn;
    if (this.#ending) this.#finishIfQuiet();
    else if (this.#isResting || (isHeldUp && this.#frames.bufferedBytes > MAX_READ_AHEAD_BYTES))
      this.#client.socket.pause();
    else if (this.#isReading) this.#client.socket.resume();
  }

  /** The input that waits for the client to do something. A Produce that waits for the store is the broker's own delay. */
  #unservableBytes(): number {
    if (this.#ending || this.#socketClosed) return 0;
    const waiting = this.#waiting;
    if (!waiting) return this.#frames.bufferedBytes;
    const isBehindProduce = waiting.handler.pipelined && this.#blocker?.handler.pipelined !== false;
    if (isBehindProduce && this.#responses.unsentBytes < MAX_UNSENT_BYTES) return 0;
    return waiting.sizeBytes + this.#frames.bufferedBytes;
  }

  #startRequests(): void {
    while (!this.#ending && this.#isReading && !this.#blocker?.handler.logsIn) {
      const request = this.#waiting ?? this.#parseNext();
      this.#waiting = request;
      if (!request || !this.#mayStart(request)) return;
      this.#waiting = undefined;
      if (request.handler.pipelined || !this.#socketClosed) this.#start(request);
    }
  }

  #parseNext(): ParsedRequest | undefined {
    const frame = this.#frames.next();
    if (frame && this.#login.expectsBareToken) return bareTokenRequest(frame.bytes, this.#clientId);
    if (frame) return this.#router.parse(frame.bytes, frame.slab);
    if (!this.#socketClosed) return undefined;
    if (this.#frames.bufferedBytes > 0) throw new ProtocolError('the client left in the middle of a frame');
    this.#end();
    return undefined;
  }

  #mayStart(request: ParsedRequest): boolean {
    if (!this.#socketClosed && this.#responses.unsentBytes >= MAX_UNSENT_BYTES) return false;
    if (!request.handler.pipelined) return this.#runningRequests === 0;
    const isAtLimit = this.#responses.length >= MAX_IN_FLIGHT_REQUESTS || this.#runningBytes >= MAX_IN_FLIGHT_BYTES;
    if (this.#blocker || isAtLimit) return false;
    if (!this.#broker.backpressure.isFull) return true;
    this.#withdrawFromBackpressure ??= this.#broker.backpressure.whenRoom(() => {
      this.#withdrawFromBackpressure = undefined;
      this.#advance();
    });
    return false;
  }

  #start(request: ParsedRequest): void {
    const clientId = request.header.clientId ?? '';
    if (clientId !== this.#clientId) this.#client.identify?.({ client: clientId });
    this.#clientId = clientId;
    const { principal = NOBODY } = this.#login;
    const { api, logsIn } = request.handler;
    if (principal === NOBODY && !logsIn && api.key !== API_VERSIONS_KEY) {
      throw new ProtocolError(`${api.name} is not served to an anonymous client here: it must log in with SASL first`);
    }
    this.#blocker = request;
    this.#runningRequests++;
    this.#runningBytes += request.sizeBytes;
    const slot = this.#responses.reserve();
    const context: RequestContext = {
      version: request.header.version,
      clientId: this.#clientId,
      principal,
      login: this.#login,
      connection: this.#client,
      broker: this.#broker,
      onClose: this.#closeSignal.listen,
      onceSent: (listener) => {
        slot.onSent = listener;
      },
      isStopping: this.#isStopping,
      startNext: () => this.#unblock(request),
    };
    void this.#serve(request, context, slot);
  }

  async #serve(request: ParsedRequest, context: RequestContext, slot: ResponseSlot): Promise<void> {
    try {
      const outcome = await request.handler.handle(request.body, context);
      this.#responses.fill(slot, encode(request, outcome));
      if (request.handler.borrowsFrame) request.slab?.release();
      if (request.handler.logsIn) this.#followLogin();
    } catch (error) {
      this.#fail(error, request.handler.api.name);
    }
    this.#runningRequests--;
    this.#runningBytes -= request.sizeBytes;
    this.#unblock(request);
  }

  #unblock(request: ParsedRequest): void {
    if (this.#blocker === request) this.#blocker = undefined;
    this.#advance();
  }

  #fail(error: unknown, api?: string): void {
    const fields = { clientId: this.#clientId, api };
    const { logger } = this.#client;
    if (!(error instanceof ProtocolError))
      logger.error({ ...fields, err: error }, 'closing the connection after a failure');
    else if (!this.#ending) logger.warn({ ...fields, cause: error.message }, 'closing the connection');
    this.#end();
  }

  #closeIfIdle(): void {
    if (this.#runningRequests > 0) return;
    this.#client.logger.debug({ clientId: this.#clientId }, 'closing an idle connection');
    this.#client.socket.destroy();
    this.#end();
  }

  #cancelTimers(): void {
    this.#idleTimer.cancel();
    this.#loginDeadline?.cancel();
  }

  #afterSocketClose(): void {
    this.#socketClosed = true;
    this.#cancelTimers();
    this.#closeSignal.raise();
    this.#advance();
  }

  #end(): void {
    this.#ending = true;
    this.#waiting = undefined;
    this.#withdrawFromBackpressure?.();
    this.#closeSignal.raise();
    this.#advance();
  }

  #finishIfQuiet(): void {
    if (this.#runningRequests > 0) return;
    const { socket } = this.#client;
    this.#responses.flush();
    // Destroying a socket whose client still sends resets it, and unread answers are lost. At a stop the broker drains it.
    if (socket.writable) socket.end(this.#isStopping() ? undefined : () => socket.destroy());
    this.#onStopped?.();
    if (this.#socketClosed) this.#onDone();
  }
}

function encode({ codec, header }: ParsedRequest, outcome: ResponseOf<Api> | typeof NO_RESPONSE): Buffer[] {
  return outcome === NO_RESPONSE ? [] : codec.encodeResponse(header.correlationId, outcome);
}
