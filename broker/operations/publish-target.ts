import type { Caller } from './backlog-source.ts';

export interface NewMessage {
  /** For an exchange, the routing key. */
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly { readonly name: string; readonly value: Buffer | null }[];
  readonly partition?: number;
  readonly timestampMs?: number;
  /** As `ShownMessage` has them. */
  readonly attributes?: Readonly<Record<string, unknown>>;
}

export interface Published {
  /** False if an exchange had nowhere to route it. */
  readonly isStored: boolean;
  readonly partition?: number;
  readonly offset?: number;
}

/** One kind of place that messages can be put in. It works on any broker of a cluster, and refuses with an `OperationError`. */
export interface PublishTarget {
  /** `topic`, `queue` or `exchange`. */
  readonly kind: string;
  /** `scope` is a topic's namespace, or else a virtual host. Resolves once the messages are durable, in their order. */
  publish(caller: Caller, scope: string, name: string, messages: readonly NewMessage[]): Promise<Published[]>;
}
