/** A client's request, after it is decoded and before anything is done about it. */
export interface InterceptedRequest {
  readonly protocol: string;
  /** The protocol's name for it: `Produce`, `basic.publish`, `Send`. */
  readonly type: string;
  /** The topics that it names, or that a publish would enter. */
  readonly topics: readonly string[];
  /** The queues that it names, that a publish would be routed to, or that an acknowledged message came from. */
  readonly queues: readonly string[];
  readonly exchange?: string;
  /** A Kafka group or a native subscription. */
  readonly group?: string;
}

export type Fault =
  /** Nothing is done, and the protocol's error of this name or number is the answer. With `topic`, only for that topic. */
  | { readonly kind: 'error'; readonly code: string | number; readonly topic?: string }
  /** The request, and those after it on its connection, wait. */
  | { readonly kind: 'delay'; readonly until: Promise<void> }
  /** Nothing is done, and the connection is cut. */
  | { readonly kind: 'disconnect' }
  /** The work is done, and the connection is cut in place of the reply. */
  | { readonly kind: 'drop-reply' }
  /** An AMQP publish is not stored, and gets `basic.nack`. */
  | { readonly kind: 'nack' }
  /** An AMQP publisher gets `connection.blocked`, and waits as under an alarm. */
  | { readonly kind: 'block'; readonly reason: string; readonly until: Promise<void> };

/** Sees every request. A broker has one only under the test profile, and a handler without one must do no work for it. */
export type Interceptor = (request: InterceptedRequest) => Fault | undefined;

export type Subject = 'topic' | 'queue' | 'exchange' | 'group';

/** What a test can ask of a handler, beyond what an operator can. */
export interface TestControls {
  /** The types that the interceptor may see. */
  readonly requestTypes: readonly string[];
  /** What a request of this type can name, so that a fault which waits for anything else is refused. */
  subjectsOf?(type: string): readonly Subject[];
  /** Why this fault cannot be played on this type of request, if it cannot. So no fault is accepted and then ignored. */
  refusalOf(type: string, fault: Pick<Fault, 'kind'> & { readonly code?: string | number }): string | undefined;
  /** Forgets what clients have made and definitions outside topics, so that the handler is as after a first start. */
  reset(): Promise<void>;
  /** Resolves once what the message clock has fired is done, and the timers that follow from it are set. */
  settled?(): Promise<void>;
  /** Makes a group's members rejoin. */
  rebalance?(group: string): Promise<void>;
  /** Why a group is not yet fetching all its partitions, a line for each cause. None once it is. */
  notFetching?(group: string): Promise<string[]>;
}
