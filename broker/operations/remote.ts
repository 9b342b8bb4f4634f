import { ANONYMOUS } from '../access.ts';
import type { BrokerNode, Ownership } from '../ownership.ts';
import type { CallOptions, PeerMethod, Peers } from '../peers.ts';
import type { OnMissing } from './backlog-source.ts';
import { asOperationError, OperationError, type OperationErrorCode } from './operation-error.ts';

/** Longer than the peer link's own, since a seek or a purge may have much to read or write. */
const TIMEOUT_MS = 30_000;
/** For a call that is no work at all. */
const PING_TIMEOUT_MS = 2000;

/** Names something that every broker has registered. */
export interface RemoteName {
  readonly sort: string;
  readonly kind: string;
}

interface RemoteCall extends RemoteName {
  readonly method: string;
  readonly args: readonly unknown[];
  /** Which argument is the anonymous client, whom a copy would turn into `guest`. */
  readonly anonymousAt: number;
}

type RemoteReply =
  { readonly value: unknown } | { readonly refusal: { readonly code: OperationErrorCode; readonly message: string } };

const CALL: PeerMethod<RemoteCall, RemoteReply> = { name: 'operations.call' };
const PING: PeerMethod<null, null> = { name: 'operations.ping', isRepeatable: true };

type Method = (...args: never[]) => Promise<unknown>;
type MethodOf<Item> = { [Name in keyof Item]-?: NonNullable<Item[Name]> extends Method ? Name : never }[keyof Item] &
  string;
type ArgumentsOf<Member> = Member extends (...args: infer Arguments) => unknown ? Arguments : never;
type ResultOf<Member> = Member extends (...args: never[]) => Promise<infer Result> ? Result : never;

type Send = <Request, Reply>(
  method: PeerMethod<Request, Reply>,
  request: Request,
  options: CallOptions,
) => Promise<Reply>;

export interface Cluster {
  readonly peers: Peers;
  readonly ownership: Ownership;
}

export function serveRemoteCalls(peers: Peers, find: (name: RemoteName) => Promise<object> | undefined): void {
  peers.serve(PING, async () => null);
  peers.serve(CALL, async (call) => {
    try {
      const item = await find(call);
      const method: unknown = item && Reflect.get(item, call.method);
      if (typeof method !== 'function') {
        throw new OperationError('unavailable', `a broker of this cluster has no ${call.method} for a ${call.kind}`);
      }
      const args = call.anonymousAt < 0 ? call.args : call.args.with(call.anonymousAt, ANONYMOUS);
      return { value: await method.apply(item, args) };
    } catch (error) {
      if (!(error instanceof OperationError)) throw error;
      return { refusal: { code: error.code, message: error.message } };
    }
  });
}

/**
 * Calls the methods of a source, a target or a service on other brokers, which load it if they have not yet. Arguments and
 * results are plain data, as for `PeerMethod`. It refuses with an `OperationError`, and on a single node calls this broker's.
 */
export class Remote<Item> {
  readonly #cluster: Cluster;
  readonly #name: RemoteName;
  readonly #isImpatient: boolean;

  constructor(cluster: Cluster, name: RemoteName, isImpatient = false) {
    this.#cluster = cluster;
    this.#name = name;
    this.#isImpatient = isImpatient;
  }

  /**
   * For lists, which are wanted most when a broker is in trouble. Each call first asks for a sign of life, so a silent
   * broker or an unowned bundle is soon `unavailable`, while a broker that has much to do still gets its time.
   */
  get impatient(): Remote<Item> {
    return new Remote(this.#cluster, this.#name, true);
  }

  /** If the method fails with `NOT_OWNER` it must have changed nothing, and the next owner is called. */
  onOwner<Name extends MethodOf<Item>>(
    bundle: number,
    method: Name,
    ...args: ArgumentsOf<Item[Name]>
  ): Promise<ResultOf<Item[Name]>> {
    return this.#call((...call) => this.#cluster.peers.callOwner(bundle, ...call), method, args);
  }

  onBroker<Name extends MethodOf<Item>>(
    broker: BrokerNode,
    method: Name,
    ...args: ArgumentsOf<Item[Name]>
  ): Promise<ResultOf<Item[Name]>> {
    return this.#call((...call) => this.#cluster.peers.call(broker, ...call), method, args);
  }

  /** One result for each broker. It fails if any does, since a list with a part missing would pass for the whole. */
  onAll<Name extends MethodOf<Item>>(method: Name, ...args: ArgumentsOf<Item[Name]>): Promise<ResultOf<Item[Name]>[]> {
    return Promise.all(this.#cluster.ownership.brokers().map((broker) => this.onBroker(broker, method, ...args)));
  }

  /** As `onAll`, but given `onMissing` it goes without the brokers that cannot answer. */
  async onReachable<Name extends MethodOf<Item>>(
    onMissing: OnMissing | undefined,
    method: Name,
    ...args: ArgumentsOf<Item[Name]>
  ): Promise<ResultOf<Item[Name]>[]> {
    if (!onMissing) return this.onAll(method, ...args);
    const asking = this.#cluster.ownership
      .brokers()
      .map((broker) =>
        this.impatient
          .onBroker(broker, method, ...args)
          .then((result) => [result], noneIfUnavailable(onMissing, `What broker ${broker.id} has is missing.`)),
      );
    return (await Promise.all(asking)).flat();
  }

  async #call<Result>(send: Send, method: string, args: readonly unknown[]): Promise<Result> {
    const call = { ...this.#name, method, args, anonymousAt: args.indexOf(ANONYMOUS) };
    try {
      if (this.#isImpatient) await send(PING, null, { timeoutMs: PING_TIMEOUT_MS });
      const reply = await send(CALL, call, { timeoutMs: TIMEOUT_MS });
      if ('refusal' in reply) throw new OperationError(reply.refusal.code, reply.refusal.message);
      return reply.value as Result;
    } catch (error) {
      throw asOperationError(error);
    }
  }
}

/** For the `catch` of a part of a list. */
export function noneIfUnavailable(onMissing: OnMissing, problem: string): (error: unknown) => never[] {
  return (error) => {
    if (!(error instanceof OperationError && error.code === 'unavailable')) throw error;
    onMissing(problem);
    return [];
  };
}
