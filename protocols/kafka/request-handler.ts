import type { Principal } from '../../broker/access.ts';
import type { ResourceType } from '../../broker/acls/acls.ts';
import type { BrokerView, ClientConnection } from '../handler.ts';
import type { Refusal } from './refusal.ts';
import type { Login } from './sasl/login.ts';
import type { Api, RequestOf, ResponseOf } from './wire/schema.ts';

export interface RequestContext {
  readonly version: number;
  /** Empty where the client sent null. */
  readonly clientId: string;
  readonly principal: Principal;
  readonly login: Pick<Login, 'begin' | 'step'>;
  readonly connection: ClientConnection;
  readonly broker: BrokerView;
  /**
   * Calls back once when no response can be sent any more, because the connection has closed or the broker is stopping;
   * in a microtask if that is so already. Returns the way to withdraw, which a request that has finished must use.
   */
  onClose(listener: () => void): () => void;
  /** Calls back when the socket has no more use for the response's buffers. It may never, if none is sent. */
  onceSent(listener: () => void): void;
  /** The broker is waiting for this request in order to stop, and no later one will start. */
  isStopping(): boolean;
  /** Only under the test profile, for a request that is to fail: the error for this resource, if it is one that fails. */
  readonly injected?: (type: ResourceType, name: string) => Refusal | undefined;
  /** For a pipelined handler: this request's writes have their place in line, so the next one may start. */
  startNext(): void;
}

/** What a handler returns for a request that the client expects no answer to. */
export const NO_RESPONSE = Symbol('no response');

type Outcome<A extends Api> = ResponseOf<A> | typeof NO_RESPONSE;

export interface RequestHandler<A extends Api = Api> {
  readonly api: A;
  /**
   * A request normally starts once all earlier ones on its connection have finished. A pipelined one may also start
   * behind unfinished ones that have called `startNext`, and is held back while the store is behind.
   */
  readonly pipelined: boolean;
  /** Nothing uses the request's buffers once it has its outcome, the outcome included, so their memory can be reused. */
  readonly borrowsFrame: boolean;
  /** It is served to a client that has not logged in, and the next frame is not read until it has finished. */
  readonly logsIn: boolean;
  /** Refusals belong in the response. A throw or a rejection ends the connection with a log line. */
  handle(request: RequestOf<A>, context: RequestContext): Outcome<A> | Promise<Outcome<A>>;
}

/** Serves, and advertises, every version that `api` declares. */
export function defineHandler<A extends Api>(
  api: A,
  handle: (request: RequestOf<A>, context: RequestContext) => NoInfer<Outcome<A> | Promise<Outcome<A>>>,
  { pipelined = false, borrowsFrame = false, logsIn = false } = {},
): RequestHandler {
  return { api, pipelined, borrowsFrame, logsIn, handle } as unknown as RequestHandler;
}
