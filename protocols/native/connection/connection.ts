import { ANONYMOUS, type Principal } from '../../../broker/access.ts';
import type { Arrival } from '../../../broker/arrival-budget.ts';
import type { Timer } from '../../../storage/clock.ts';
import { FrameSplitter } from '../../frame-splitter.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import {
  KEEP_ALIVE_MS,
  MAX_FRAME_BYTES,
  MAX_HANDSHAKE_BYTES,
  MAX_OUTPUT_BYTES,
  MAX_PENDING_BYTES,
  MAX_PENDING_COMMANDS,
  MAX_SCHEMA_BYTES,
  OUTPUT_HIGH_WATER_BYTES,
} from '../limits.ts';
import { TopicRights } from '../topics/topic-rights.ts';
import type { Command, CommandType } from '../wire/commands.ts';
import { ProtocolError, Refusal } from '../wire/errors.ts';
import { FrameOutput } from '../wire/frame-output.ts';
import { decodeFrame, type Frame } from '../wire/frames.ts';
import { admit, connectedAnswer, type Login } from './handshake.ts';
import { answerTo, asRefusal } from './refusals.ts';
import type { Handlers, Session } from './session.ts';

/** How long a client that is being dropped has to read the reason. */
const LINGER_MS = 1000;
/** An item of a list is an object of about this size, and may have been one byte on the wire. */
const ITEM_OVERHEAD_BYTES = 64;

/** What serves one session's commands. */
export interface Service {
  readonly handlers: Partial<Handlers<CommandType>>;
  /** The session has room again. */
  resume(): void;
  /** Closes the producers and consumers that the user may no longer have. */
  review(): void;
  close(): void;
}

export type AnyHandler = (command: Command, content: Buffer, injected?: Refusal) => Promise<void> | void;

/** Under the test profile, it stands between a connection and both its handlers and its socket. */
export interface InterceptedLink extends FrameOutput {
  /** No further command may start. It turns false only as the promise of one settles. */
  readonly isHolding: boolean;
  serve(handler: AnyHandler, command: Command, content: Buffer): Promise<void> | void;
  /** Gives up a command that is being delayed. */
  end(): void;
}

/** What a command under way holds in memory, or will once it is answered. */
function weightOf({ command, itemCount }: Frame, frameBytes: number): number {
  return frameBytes + itemCount * ITEM_OVERHEAD_BYTES + (command.type === 'getSchema' ? MAX_SCHEMA_BYTES : 0);
}

export class Connection {
  readonly #client: ClientConnection;
  readonly #broker: BrokerView;
  readonly #serve: (session: Session) => Service;
  readonly #onFinished: () => void;
  readonly #frames = new FrameSplitter(MAX_FRAME_BYTES, ProtocolError);
  readonly #output: FrameOutput;
  readonly #link: InterceptedLink | undefined;
  readonly #arrival: Arrival;
  #keepAlive: Timer;
  #wasHeard = false;
  readonly #pending = new Set<Promise<void>>();
  #pendingBytes = 0;
  #service: Service | undefined;
  #login: Login | undefined;
  #wasPinged = false;
  #isReading = true;
  #isClosed = false;
  #stopWaitingForMemory: (() => void) | undefined;
  #linger: Timer | undefined;

  constructor(
    client: ClientConnection,
    broker: BrokerView,
    serve: (session: Session) => Service,
    onFinished: () => void,
    link?: InterceptedLink,
  ) {
    this.#client = client;
    this.#broker = broker;
    this.#serve = serve;
    this.#onFinished = onFinished;
    this.#link = link;
    this.#output = link ?? new FrameOutput(client.socket);
    this.#arrival = broker.arrivals.track((reason) => this.#drop(reason));
    this.#keepAlive = broker.livenessClock.setTimer(KEEP_ALIVE_MS, () => this.#checkLife());
    client.socket.on('data', (chunk: Buffer) => this.#onData(chunk));
    client.socket.on('drain', () => {
      if (!this.#isClosed) this.#service?.resume();
      this.#pump();
    });
    client.socket.on('close', () => {
      this.#linger?.cancel();
      this.#close();
      void Promise.all(this.#pending).then(this.#onFinished);
    });
  }

  /** Takes no more commands, and answers those under way. */
  async stop(): Promise<void> {
    this.#isReading = false;
    this.#link?.end();
    await Promise.all(this.#pending);
    this.#close();
  }

  /** Users, permissions or tokens have changed. */
  review(): void {
    this.#checkLogin();
    if (!this.#isClosed) this.#service?.review();
  }

  #checkLogin(): void {
    const lapse = this.#login?.lapse();
    if (lapse) this.#drop(lapse);
  }

  #onData(chunk: Buffer): void {
    if (!this.#isReading) return;
    this.#frames.push(chunk);
    if (this.#service) this.#noteLife();
    else if (this.#frames.bufferedBytes > MAX_HANDSHAKE_BYTES)
      this.#drop(`too much was sent before CONNECT was accepted: over ${MAX_HANDSHAKE_BYTES} bytes`);
    this.#pump();
  }

  #noteLife(): void {
    this.#wasPinged = false;
    this.#wasHeard = true;
  }

  #pump(): void {
    const { socket } = this.#client;
    try {
      while (this.#isReading) {
        if (this.#mustWait()) return void socket.pause();
        const frame = this.#frames.next();
        this.#arrival.hold(frame ? 0 : this.#frames.bufferedBytes);
        if (!frame) return void socket.resume();
        const decoded = decodeFrame(frame);
        this.#dispatch(decoded, weightOf(decoded, frame.length));
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) this.#client.logger.error({ err: error }, 'a frame could not be handled');
      this.#drop((error as Error).message);
    }
  }

  #mustWait(): boolean {
    if (!this.#service) return this.#pending.size > 0;
    if (this.#link?.isHolding) return true;
    if (this.#pending.size >= MAX_PENDING_COMMANDS || this.#pendingBytes >= MAX_PENDING_BYTES) return true;
    return this.#stopWaitingForMemory !== undefined || this.#output.heldBytes >= MAX_OUTPUT_BYTES;
  }

  #dispatch({ command, content }: Frame, weightBytes: number): void {
    const handler = this.#handlerFor(command);
    try {
      const outcome = this.#link ? this.#link.serve(handler, command, content) : handler(command, content);
      if (outcome) this.#track(command, outcome, weightBytes);
    } catch (error) {
      this.#refuse(command, error);
    }
    const { backpressure } = this.#broker;
    if (command.type !== 'send' || !backpressure.isFull || this.#isClosed) return;
    this.#stopWaitingForMemory = backpressure.whenRoom(() => {
      this.#stopWaitingForMemory = undefined;
      this.#pump();
    });
  }

  #handlerFor(command: Command): AnyHandler {
    if (!this.#service) {
      if (command.type !== 'connect') throw new ProtocolError(`the first command is ${command.type}, not connect`);
      return () => this.#connect(command);
    }
    const handler = this.#service.handlers[command.type];
    if (!handler) throw new ProtocolError(`a client may not send ${command.type} here`);
    return handler as AnyHandler;
  }

  #track(command: Command, outcome: Promise<void>, weightBytes: number): void {
    const finish = (): void => {
      this.#pending.delete(tracked);
      this.#pendingBytes -= weightBytes;
      if (this.#client.socket.isPaused()) this.#pump();
    };
    const tracked = outcome.then(finish, (error: unknown) => {
      this.#refuse(command, error);
      finish();
    });
    this.#pending.add(tracked);
    this.#pendingBytes += weightBytes;
  }

  async #connect(connect: Command<'connect'>): Promise<void> {
    const login = await admit(connect, this.#client, this.#broker);
    if (this.#isClosed) return;
    this.#login = login;
    this.#client.identify?.({
      client: connect.clientVersion,
      ...(login.principal !== ANONYMOUS && { user: login.principal.name }),
    });
    this.#service = this.#serve(this.#sessionOf(login.principal, connect.clientVersion));
    this.#noteLife();
    this.#output.send(connectedAnswer(connect, this.#broker));
  }

  #sessionOf(principal: Principal, clientVersion: string): Session {
    const client = this.#client;
    const isClosed = (): boolean => this.#isClosed;
    return {
      client,
      principal,
      rights: new TopicRights(this.#broker.access, principal),
      clientVersion,
      get isClosed() {
        return isClosed();
      },
      get hasRoom() {
        return client.socket.writableLength < OUTPUT_HIGH_WATER_BYTES;
      },
      send: (command, content) => {
        if (!this.#isClosed) this.#output.send(command, content);
      },
      refuse: (command, error) => this.#refuse(command, error),
    };
  }

  #refuse(command: Command, error: unknown): void {
    if (error instanceof ProtocolError) {
      this.#drop(error.message);
      return;
    }
    const { logger } = this.#client;
    const refusal = asRefusal(error, this.#broker.ownership.isCluster);
    const fields = { command: command.type, topic: 'topic' in command ? command.topic.slice(0, 1024) : undefined };
    if (refusal) logger.warn({ ...fields, code: refusal.code, reason: refusal.message }, 'refused a command');
    else logger.error({ ...fields, err: error }, 'a command failed');
    const answer = answerTo(
      command,
      refusal ?? new Refusal('UnknownError', "the command failed; see the broker's log"),
    );
    if (answer) this.#output.send(answer);
    if (command.type === 'connect') this.#hangUp();
  }

  #checkLife(): void {
    this.#keepAlive = this.#broker.livenessClock.setTimer(KEEP_ALIVE_MS, () => this.#checkLife());
    // Nothing announces that a token has expired.
    this.#checkLogin();
    if (!this.#wasHeard && !this.#isClosed) this.#onSilence();
    this.#wasHeard = false;
  }

  #onSilence(): void {
    const { socket } = this.#client;
    // Silence proves nothing while it is the broker that does not read.
    const isOurDoing = socket.isPaused() && this.#output.heldBytes < MAX_OUTPUT_BYTES;
    if (!this.#service) this.#drop(`CONNECT did not arrive in time: the limit is ${KEEP_ALIVE_MS} ms`);
    else if (this.#wasPinged && !isOurDoing) this.#drop('a ping was not answered');
    else {
      this.#wasPinged = !isOurDoing;
      this.#output.send({ type: 'ping' });
    }
  }

  #drop(reason: string): void {
    if (this.#isClosed) return;
    this.#client.logger.warn({ reason }, 'closing the connection');
    this.#hangUp();
  }

  #hangUp(): void {
    if (this.#isClosed) return;
    this.#close();
    const { socket } = this.#client;
    socket.resume().end();
    this.#linger = this.#broker.livenessClock.setTimer(LINGER_MS, () => socket.destroy());
  }

  #close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#isReading = false;
    this.#keepAlive.cancel();
    this.#link?.end();
    this.#arrival.hold(0);
    this.#stopWaitingForMemory?.();
    this.#service?.close();
  }
}
