import type { Duplex } from 'node:stream';
import { StorageError } from '../storage/errors.ts';
import type { BrokerNode } from './ownership.ts';

/**
 * A request that one broker makes of another. Requests and replies are plain data: objects, arrays, strings, numbers,
 * bigints and buffers. Brokers of two releases may meet, so a method gains only optional fields.
 */
export interface PeerMethod<Request, Reply> {
  /** Starts with the name of the handler that serves it, such as `kafka.write-markers`. */
  readonly name: string;
  /** Whether carrying it out twice does no harm, so that it may be sent again when its outcome is unknown. */
  readonly isRepeatable?: boolean;
  /** Never set. It ties the two types to the name. */
  readonly types?: (request: Request) => Reply;
}

export interface CallOptions {
  /** For the whole call, with its waits and retries. 15 s by default. */
  readonly timeoutMs?: number;
  /**
   * The bundle whose owner makes this call. It fails with `FENCED` if this broker does not own that bundle, or if the
   * one that it reaches knows of a later owner.
   */
  readonly onBehalfOf?: number;
  /** Stops waiting, with `CLOSED`. The other broker is not told. */
  readonly signal?: AbortSignal;
}

/**
 * Calls between brokers. A call to this broker goes straight to its handler, with the same objects. Calls that reach one
 * broker at their first try start there in call order.
 *
 * A handler's `StorageError` or `TopicError` reaches the caller as it was. Otherwise `UNAVAILABLE` means that the call
 * was not carried out, or is repeatable, and `WRITE_FAILED` that it may have been.
 */
export interface Peers {
  serve<Request, Reply>(method: PeerMethod<Request, Reply>, handler: (request: Request) => Promise<Reply>): void;
  call<Request, Reply>(
    broker: BrokerNode,
    method: PeerMethod<Request, Reply>,
    request: Request,
    options?: CallOptions,
  ): Promise<Reply>;
  /**
   * Calls the bundle's owner, and waits while it has none. The handler starts only on a broker that owns the bundle at
   * that moment. If it fails with `NOT_OWNER`, it must have changed nothing, and the next owner is called.
   */
  callOwner<Request, Reply>(
    bundle: number,
    method: PeerMethod<Request, Reply>,
    request: Request,
    options?: CallOptions,
  ): Promise<Reply>;
  /** The socket is not yet flowing. The broker handles its `error` event, and destroys it when it stops. */
  serveStream<Header>(method: PeerMethod<Header, void>, accept: (socket: Duplex, header: Header) => void): void;
  /**
   * Opens a connection of its own to the bundle's owner, and waits while it has none. Resolves to undefined if that turns
   * out to be this broker. The socket is as in `serveStream`.
   */
  openStream<Header>(
    bundle: number,
    method: PeerMethod<Header, void>,
    header: Header,
    options?: CallOptions,
  ): Promise<Duplex | undefined>;
}

/** The handlers of this broker, which on a single node are all the peers that there are. */
export class LocalPeers implements Peers {
  readonly #handlers = new Map<string, (request: never) => Promise<unknown>>();

  serve<Request, Reply>(method: PeerMethod<Request, Reply>, handler: (request: Request) => Promise<Reply>): void {
    this.#handlers.set(method.name, handler);
  }

  async handle(name: string, request: unknown): Promise<unknown> {
    const handler = this.#handlers.get(name);
    if (!handler) throw new StorageError('UNAVAILABLE', `this broker does not serve ${name}`);
    return handler(request as never);
  }

  call<Request, Reply>(_: BrokerNode, method: PeerMethod<Request, Reply>, request: Request): Promise<Reply> {
    return this.handle(method.name, request) as Promise<Reply>;
  }

  callOwner<Request, Reply>(_: number, method: PeerMethod<Request, Reply>, request: Request): Promise<Reply> {
    return this.handle(method.name, request) as Promise<Reply>;
  }

  /** No other broker could open one. */
  serveStream(): void {}

  async openStream(): Promise<undefined> {
    return undefined;
  }
}
