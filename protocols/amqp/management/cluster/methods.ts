import type { Principal } from '../../../../broker/access.ts';
import type { PeerMethod } from '../../../../broker/peers.ts';

/** A request whose user has logged in at the broker that sends it. */
export interface Errand {
  /** Answer the request, or give this broker's rows or part of the answer. */
  readonly task: 'answer' | 'rows' | 'part';
  /** The virtual hosts to do it for. It fails with `NOT_OWNER` unless the receiver has them all. */
  readonly hosts: readonly string[];
  readonly principal: Principal;
  /** Whether the client is local to that broker. */
  readonly isLoopback: boolean;
  readonly method: string;
  /** What follows `/api`. */
  readonly path: string;
  readonly query: string;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body: Buffer | undefined;
}

export interface Refusal {
  readonly status: number;
  readonly code: string;
  readonly reason: string;
  readonly headers: Readonly<Record<string, string>>;
}

export type Outcome<T> = { readonly value: T } | { readonly refusal: Refusal };

/** A body crosses in pieces, each when the client has read the one before. */
export interface Piece {
  readonly bytes: Buffer;
  readonly isLast: boolean;
}

export interface Answer {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>> | undefined;
  readonly first: Piece;
  /** Gives the other pieces, if there are any. */
  readonly heldId: number | undefined;
}

/** Enough to filter, order and page a listing. `heldId` describes the rows at given indexes. */
export interface RowNames {
  readonly names: readonly (readonly [vhost: string | undefined, name: string])[];
  readonly heldId: number | undefined;
}

export const ERRAND: PeerMethod<Errand, Outcome<unknown>> = { name: 'amqp.management' };
export const FETCH: PeerMethod<{ heldId: number; indexes?: readonly number[] }, Outcome<unknown>> = {
  name: 'amqp.management-fetch',
};
export const DROP: PeerMethod<{ heldId: number }, void> = { name: 'amqp.management-drop', isRepeatable: true };
export const NODE: PeerMethod<null, Record<string, unknown>> = { name: 'amqp.management-node', isRepeatable: true };
