import type { Socket } from 'node:net';
import { FrameSplitter } from '../../protocols/frame-splitter.ts';
import { MAX_FRAME_BYTES, MAX_MESSAGE_BYTES } from '../../protocols/native/limits.ts';
import { type Command, type CommandType, PROTOCOL_VERSION } from '../../protocols/native/wire/commands.ts';
import { serverErrorName } from '../../protocols/native/wire/errors.ts';
import { FrameOutput } from '../../protocols/native/wire/frame-output.ts';
import { decodeFrame, type Frame } from '../../protocols/native/wire/frames.ts';
import { VERSION } from '../version.ts';
import { ClientError } from './errors.ts';
import { authenticationOf, type Login } from './login.ts';
import type { Transport } from './transport.ts';

/** The id under which a broker refuses CONNECT. */
const CONNECT_ID = -1n;

export interface ConnectionSettings {
  readonly transport: Transport;
  readonly login: Login | undefined;
  readonly requestTimeoutMs: number;
  readonly keepAliveMs: number;
}

/** A producer or a consumer. */
export interface Listener {
  receive(frame: Frame): void;
  /** The broker has closed it, or the connection is gone. */
  lost(): void;
}

interface Request {
  readonly resolve: (answer: Command) => void;
  readonly reject: (error: ClientError) => void;
  readonly timer: NodeJS.Timeout;
}

export function errorOf({ error = 0, message = '' }: { error?: number; message?: string }): ClientError {
  return new ClientError(serverErrorName(error), message);
}

/** One socket to one broker. It is not reused once it has closed. */
export class Connection {
  readonly url: URL;
  /** Resolves once the broker has accepted it. */
  readonly ready: Promise<void>;
  isAccepted = false;
  maxMessageBytes = MAX_MESSAGE_BYTES;
  readonly #settings: ConnectionSettings;
  readonly #socket: Socket;
  readonly #input = new FrameSplitter(MAX_FRAME_BYTES, Error);
  readonly #output: FrameOutput;
  readonly #requests = new Map<bigint, Request>();
  readonly #listeners = new Map<bigint, Listener>();
  readonly #keepAlive: NodeJS.Timeout;
  #nextId = 0n;
  #silentPeriods = 0;
  #failure: ClientError | undefined;

  constructor(url: URL, settings: ConnectionSettings) {
    // First, since the application's function may throw.
    const authentication = authenticationOf(settings.login);
    this.url = url;
    this.#settings = settings;
    this.#socket = settings.transport(url);
    this.#output = new FrameOutput(this.#socket);
    this.#socket.on('data', (chunk) => this.#onData(chunk));
    this.#socket.on('error', (cause) =>
      this.close(new ClientError('Disconnected', `${url.host}: ${cause.message}`, { cause })),
    );
    this.#socket.on('close', () => this.close(new ClientError('Disconnected', `${url.host} closed the connection`)));
    this.#keepAlive = setInterval(() => this.#checkLife(), settings.keepAliveMs);

    this.ready = this.#await(CONNECT_ID).then((answer) => {
      this.isAccepted = true;
      if (answer.type === 'connected') this.maxMessageBytes = answer.maxMessageSize ?? MAX_MESSAGE_BYTES;
    });
    this.ready.catch((error: ClientError) => this.close(error));
    this.send({
      type: 'connect',
      clientVersion: `Headrace-TypeScript-v${VERSION}`,
      protocolVersion: PROTOCOL_VERSION,
      ...authentication,
    });
  }

  get isClosed(): boolean {
    return this.#failure !== undefined;
  }

  /** Gives the listener an id, for its commands. */
  listen(listener: Listener): bigint {
    this.#listeners.set(this.#nextId, listener);
    return this.#nextId++;
  }

  unlisten(id: bigint): void {
    this.#listeners.delete(id);
  }

  send(command: Command, content?: Buffer): void {
    this.#output.send(command, content);
  }

  /** Resolves to the broker's answer, which must be of the type `expected`. */
  async request<T extends CommandType>(expected: T, build: (requestId: bigint) => Command): Promise<Command<T>> {
    if (this.#failure) throw this.#failure;
    const requestId = this.#nextId++;
    this.send(build(requestId));
    const answer = await this.#await(requestId);
    if (answer.type !== expected)
      throw new ClientError('UnknownError', `the broker answered ${answer.type}, not ${expected}`);
    return answer as Command<T>;
  }

  close(reason: ClientError): void {
    if (this.#failure) return;
    this.#failure = reason;
    clearInterval(this.#keepAlive);
    this.#socket.destroy();
    for (const requestId of [...this.#requests.keys()]) this.#take(requestId)?.reject(reason);
    for (const listener of [...this.#listeners.values()]) listener.lost();
  }

  #await(requestId: bigint): Promise<Command> {
    const { requestTimeoutMs } = this.#settings;
    return new Promise((resolve, reject) => {
      // What the broker made of the request is unknown. Closing the connection undoes whatever it opened.
      const giveUp = (): void =>
        this.close(new ClientError('Timeout', `the broker did not answer within ${requestTimeoutMs} ms`));
      this.#requests.set(requestId, { resolve, reject, timer: setTimeout(giveUp, requestTimeoutMs) });
    });
  }

  #take(requestId: bigint): Request | undefined {
    const request = this.#requests.get(requestId);
    this.#requests.delete(requestId);
    clearTimeout(request?.timer);
    return request;
  }

  #onData(chunk: Buffer): void {
    this.#silentPeriods = 0;
    this.#input.push(chunk);
    try {
      for (let frame = this.#input.next(); frame && !this.#failure; frame = this.#input.next())
        this.#route(decodeFrame(frame));
    } catch (cause) {
      this.close(
        new ClientError('Disconnected', `the broker sent a bad frame: ${(cause as Error).message}`, { cause }),
      );
    }
  }

  #route(frame: Frame): void {
    const { command } = frame;
    if (command.type === 'message') this.#listeners.get(command.consumerId)?.receive(frame);
    else if (command.type === 'sendReceipt' || command.type === 'sendError')
      this.#listeners.get(command.producerId)?.receive(frame);
    else if (command.type === 'closeProducer') this.#listeners.get(command.producerId)?.lost();
    else if (command.type === 'closeConsumer') this.#listeners.get(command.consumerId)?.lost();
    else if (command.type === 'ping') this.send({ type: 'pong' });
    else if (command.type === 'connected') this.#take(CONNECT_ID)?.resolve(command);
    else if ('requestId' in command && command.requestId !== undefined) this.#answer(command.requestId, command);
  }

  #answer(requestId: bigint, answer: Command): void {
    if (answer.type === 'producerSuccess' && answer.producerReady === false) {
      // It waits for exclusive access, for as long as that takes.
      clearTimeout(this.#requests.get(requestId)?.timer);
    } else if ('error' in answer) this.#take(requestId)?.reject(errorOf(answer));
    else this.#take(requestId)?.resolve(answer);
  }

  #checkLife(): void {
    this.#silentPeriods++;
    if (this.#silentPeriods === 2) this.send({ type: 'ping' });
    else if (this.#silentPeriods > 2) this.close(new ClientError('Disconnected', 'the broker did not answer a ping'));
  }
}
