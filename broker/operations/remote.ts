import { ANONYMOUS } from '../access.ts';
import type { BrokerNode, Ownership } from '../ownership.ts';
import type { PeerMethod, Peers } from '../peers.ts';
import { asOperationError, OperationError, type OperationErrorCode } from './operation-error.ts';

/** Longer than the peer link's own, since a seek or a purge may have much to read or write. */
const TIMEOUT_MS = 30_000;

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

type Method = (...args: never[]) => Promise<unknown>;
type MethodOf<Item> = { [Name in keyof Item]-?: NonNullable<Item[Name]> extends Method ? Name : never }[keyof Item] &
  string;
type ArgumentsOf<Member> = Member extends (...args: infer Arguments) => unknown ? Arguments : never;
type ResultOf<Member> = Member extends (...args: never[]) => Promise<infer Result> ? Result : never;

export interface Cluster {
  readonly peers: Peers;
  readonly ownership: Ownership;
}

export function serveRemoteCalls(peers: Peers, find: (name: RemoteName) => Promise<object> | undefined): void {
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

  constructor(cluster: Cluster, name: RemoteName) {
    this.#cluster = cluster;
    this.#name = name;
  }

  /** If the method fails with `NOT_OWNER` it must have changed nothing, and the next owner is called. */
  onOwner<Name extends MethodOf<Item>>(
    bundle: number,
    method: Name,
    ...args: ArgumentsOf<Item[Name]>
  ): Promise<ResultOf<Item[Name]>> {
    return resultOf(this.#cluster.peers.callOwner(bundle, CALL, this.#call(method, args), { timeoutMs: TIMEOUT_MS }));
  }

  onBroker<Name extends MethodOf<Item>>(
    broker: BrokerNode,
    method: Name,
    ...args: ArgumentsOf<Item[Name]>
  ): Promise<ResultOf<Item[Name]>> {
    return resultOf(this.#cluster.peers.call(broker, CALL, this.#call(method, args), { timeoutMs: TIMEOUT_MS }));
  }

  /** One result for each broker. It fails if any does, since a list with a part missing would pass for the whole. */
  onAll<Name extends MethodOf<Item>>(method: Name, ...args: ArgumentsOf<Item[Name]>): Promise<ResultOf<Item[Name]>[]> {
    return Promise.all(this.#cluster.ownership.brokers().map((broker) => this.onBroker(broker, method, ...args)));
  }

  #call(method: string, args: readonly unknown[]): RemoteCall {
    return { ...this.#name, method, args, anonymousAt: args.indexOf(ANONYMOUS) };
  }
}

async function resultOf<Result>(replying: Promise<RemoteReply>): Promise<Result> {
  const reply = await replying.catch((error: unknown) => {
    throw asOperationError(error);
  });
  if ('refusal' in reply) throw new OperationError(reply.refusal.code, reply.refusal.message);
  return reply.value as Result;
}
