import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { isStorageError, StorageError } from '../../../storage/errors.ts';
import type { BrokerNode } from '../../ownership.ts';
import type { CallOptions, PeerMethod, Peers } from '../../peers.ts';
import { notOwner } from '../tenure.ts';
import { Purpose } from './handshake.ts';
import { type Answer, type BundleEpoch, type Call, errorOf, receive, send } from './messages.ts';
import { type Dialled, dial, LinkError, PeerLink } from './peer-link.ts';
import { type PeerOptions, PeerServer } from './peer-server.ts';

const DEFAULT_TIMEOUT_MS = 15_000;
/** A change of owner ends the wait sooner. */
const FIRST_RETRY_DELAY_MS = 10;
const MAX_RETRY_DELAY_MS = 200;

type Attempt<T> = (brokerId: number, call: Omit<Call, 'id'>, timeoutMs: number) => Promise<T>;

const stopped = (): StorageError => new StorageError('CLOSED', 'the call was cancelled, or the broker is stopping');

/** Finds the broker to call, keeps one link to each, and follows a bundle to its next owner. */
export class ClusterPeers implements Peers {
  readonly #options: PeerOptions;
  readonly #server: PeerServer;
  readonly #links = new Map<number, PeerLink>();
  /** Every socket, with the broker that it is waiting for, if it is. */
  readonly #sockets = new Map<Socket, number | undefined>();
  #isClosed = false;

  constructor(options: PeerOptions) {
    this.#options = options;
    this.#server = new PeerServer(options);
    options.directory.onChange(() => this.#hangUpOnTheGone());
  }

  accept(socket: Socket): void {
    this.#track(socket, undefined);
    socket.on('error', (err) => this.#options.logger.debug({ err }, 'lost a connection from another broker'));
    if (this.#isClosed) socket.destroy();
    else void this.#server.accept(socket);
  }

  serve<Request, Reply>(method: PeerMethod<Request, Reply>, handler: (request: Request) => Promise<Reply>): void {
    this.#server.handlers.serve(method, handler);
  }

  serveStream<Header>(method: PeerMethod<Header, void>, accept: (socket: Duplex, header: Header) => void): void {
    this.#server.streams.set(method.name, accept);
  }

  async call<Request, Reply>(
    broker: BrokerNode,
    method: PeerMethod<Request, Reply>,
    request: Request,
    options: CallOptions = {},
  ): Promise<Reply> {
    const call = { method: method.name, request, from: this.#senderOf(options) };
    try {
      return (await this.#send(broker.id, call, options.timeoutMs ?? DEFAULT_TIMEOUT_MS, options.signal)) as Reply;
    } catch (error) {
      throw this.#explain(error, method.isRepeatable, options);
    }
  }

  callOwner<Request, Reply>(
    bundle: number,
    method: PeerMethod<Request, Reply>,
    request: Request,
    options: CallOptions = {},
  ): Promise<Reply> {
    const attempt: Attempt<unknown> = (brokerId, call, timeoutMs) =>
      this.#send(brokerId, call, timeoutMs, options.signal);
    return this.#withOwner(bundle, method, request, options, attempt) as Promise<Reply>;
  }

  openStream<Header>(
    bundle: number,
    method: PeerMethod<Header, void>,
    header: Header,
    options: CallOptions = {},
  ): Promise<Duplex | undefined> {
    return this.#withOwner(bundle, method, header, options, async (brokerId, call, timeoutMs) =>
      brokerId === this.#options.selfId ? undefined : this.#openStream(brokerId, call, timeoutMs),
    );
  }

  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets.keys()) socket.destroy();
    this.#options.directory.changed();
  }

  async #withOwner<Request, T>(
    bundle: number,
    method: PeerMethod<Request, unknown>,
    request: Request,
    options: CallOptions,
    attempt: Attempt<T>,
  ): Promise<T> {
    const { clock } = this.#options;
    const deadlineMs = clock.nowMs() + (options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    const from = this.#senderOf(options);
    for (let delayMs = FIRST_RETRY_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_DELAY_MS)) {
      if (this.#isClosed || options.signal?.aborted) throw stopped();
      if (this.#senderOf(options)?.[1] !== from?.[1]) throw fenced(options.onBehalfOf);
      try {
        const [brokerId, epoch] = this.#ownerOf(bundle);
        const call = { method: method.name, request, to: [bundle, epoch] as const, from };
        return await attempt(brokerId, call, deadlineMs - clock.nowMs());
      } catch (error) {
        const isHarmless =
          error instanceof LinkError ? !error.wasSent || method.isRepeatable : isStorageError(error, 'NOT_OWNER');
        if (!isHarmless) throw this.#explain(error, method.isRepeatable, options);
        if (clock.nowMs() + delayMs >= deadlineMs) {
          const reason = (error as Error).message;
          throw new StorageError('UNAVAILABLE', `no owner of bundle ${bundle} could be reached: ${reason}`);
        }
      }
      await this.#nextChange(delayMs);
    }
  }

  #ownerOf(bundle: number): [brokerId: number, epoch: number] {
    const { selfId, directory, holdings } = this.#options;
    const tenure = holdings.serving(bundle);
    if (tenure) return [selfId, tenure.epoch];
    const owner = directory.owners.get(bundle);
    if (!owner || owner.brokerId === selfId) throw notOwner(bundle);
    return [owner.brokerId, owner.epoch];
  }

  #senderOf({ onBehalfOf }: CallOptions): BundleEpoch | undefined {
    if (onBehalfOf === undefined) return undefined;
    const tenure = this.#options.holdings.serving(onBehalfOf);
    if (!tenure) throw fenced(onBehalfOf);
    return [onBehalfOf, tenure.epoch];
  }

  #nextChange(timeoutMs: number): Promise<void> {
    const { directory, clock } = this.#options;
    return new Promise((resolve) => {
      const end = (): void => {
        timer.cancel();
        unwatch();
        resolve();
      };
      const timer = clock.setTimer(timeoutMs, end);
      const unwatch = directory.onChange(end);
    });
  }

  #explain(error: unknown, isRepeatable: boolean | undefined, { signal }: CallOptions): unknown {
    if (!(error instanceof LinkError)) return error;
    if (signal?.aborted) return stopped();
    return new StorageError(error.wasSent && !isRepeatable ? 'WRITE_FAILED' : 'UNAVAILABLE', error.message);
  }

  #send(brokerId: number, call: Omit<Call, 'id'>, timeoutMs: number, signal?: AbortSignal): Promise<unknown> {
    if (brokerId === this.#options.selfId) return this.#server.handle(call);
    let link = this.#links.get(brokerId);
    if (!link || link.isClosed) {
      link = new PeerLink(brokerId, this.#dial(brokerId, Purpose.calls), this.#options.clock);
      this.#links.set(brokerId, link);
    }
    return link.call(call, timeoutMs, signal);
  }

  async #openStream(brokerId: number, call: Omit<Call, 'id'>, timeoutMs: number): Promise<Socket> {
    const { socket, ready } = this.#dial(brokerId, Purpose.stream);
    const timer = this.#options.clock.setTimer(timeoutMs, () => socket.destroy());
    try {
      await ready;
      send(socket, { id: 0, ...call });
      const { failure } = await receive<Answer>(socket).catch((error: Error) => {
        // Nothing has gone through it, so another can be opened.
        throw new LinkError(`broker ${brokerId} did not open a stream: ${error.message}`, false);
      });
      if (failure) throw errorOf(failure, brokerId);
      if (!socket.destroyed) this.#sockets.set(socket, undefined);
      return socket;
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      timer.cancel();
    }
  }

  #dial(toId: number, purpose: number): Dialled {
    const { selfId, secret, directory, clock, connect } = this.#options;
    const address = this.#isClosed ? undefined : directory.brokers.get(toId)?.addresses.peer;
    if (!address) throw new LinkError(`broker ${toId} is not in the cluster, or this one is stopping`, false);
    const dialled = dial(address, secret, { fromId: selfId, toId, purpose }, clock, connect);
    this.#track(dialled.socket, toId);
    return dialled;
  }

  #track(socket: Socket, awaitedId: number | undefined): void {
    this.#sockets.set(socket, awaitedId);
    socket.on('close', () => this.#sockets.delete(socket));
  }

  /** A broker that is frozen or cut off closes no connection, and calls to it would wait for their deadlines. */
  #hangUpOnTheGone(): void {
    const { brokers } = this.#options.directory;
    for (const [socket, id] of this.#sockets) if (id !== undefined && !brokers.has(id)) socket.destroy();
    for (const id of this.#links.keys()) if (!brokers.has(id)) this.#links.delete(id);
  }
}

function fenced(bundle: number | undefined): StorageError {
  return new StorageError('FENCED', `this broker no longer owns bundle ${bundle}`);
}
