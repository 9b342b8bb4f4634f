import type { Principal } from '../access.ts';
import type { MessagePage, MessageQuery } from './messages.ts';

/** Names a Kafka group, an AMQP queue, a forwarder, a native subscription, or a plug-in's like of them. */
export interface BacklogId {
  /** Its source's: `group`, `queue`, `forwarder` or `subscription`. */
  readonly kind: string;
  /** The virtual host of a queue or a forwarder, and the namespace of a group or a subscription. */
  readonly scope: string;
  readonly name: string;
  /** Only where a name is unique within a topic, as a subscription's is. */
  readonly topic?: string;
}

/** How far behind a reader is. Transaction markers, aborted records and expired ones are not counted. */
export interface Lag {
  /** Not yet acknowledged or committed, whether or not a consumer has them. */
  readonly messages: number;
  /** The age of the oldest of them by the message clock, or 0. */
  readonly seconds: number;
  /** Their stored size, estimated within a ledger. */
  readonly bytes: number;
  /** What would be deleted but for this reader: a queue's own messages, and of a topic what is past its retention. */
  readonly heldBytes: number;
}

/** A reader's place in one partition of a topic. */
export interface Position extends Lag {
  readonly namespace: string;
  readonly topic: string;
  readonly partition: number;
  /** Everything below is acknowledged or committed. Null for a partition that a group reads and has not committed in. */
  readonly offset: number | null;
  readonly endOffset: number;
  /** How many records above `offset` are acknowledged already. */
  readonly acknowledgedAhead: number;
  /** The consumer that it is assigned to, where there is one. */
  readonly consumer?: string;
  /** The message at `offset` waits for its delivery time, so no consumer is at fault for its age. */
  readonly isDelayed?: boolean;
}

export interface BacklogSummary extends BacklogId, Lag {
  readonly protocol: string;
  /** In the protocol's own words, such as `Stable` or `running`. */
  readonly state: string;
  readonly consumers: number;
  /** Of `messages`, those that consumers hold. Null where the broker cannot know, as for a Kafka group. */
  readonly unacknowledged: number | null;
  /** The topics that it reads. */
  readonly topics: readonly string[];
  /** Empty for a queue that has joined no topic. */
  readonly positions: readonly Position[];
  /** Its messages are all that it retains, read or not, as a stream's are. They do not mean that anyone is behind. */
  readonly isRetention?: boolean;
}

export interface BacklogConsumer {
  readonly id: string;
  readonly client: string;
  readonly address: string;
  readonly unacknowledged: number | null;
}

export type BacklogAction = 'create' | 'configure' | 'seek' | 'purge' | 'skip' | 'replay' | 'delete';

export interface BacklogDetail extends BacklogSummary {
  readonly members: readonly BacklogConsumer[];
  /** The protocol's own facts, such as a queue's type, arguments and policy. Plain JSON. */
  readonly attributes: Readonly<Record<string, unknown>>;
  /** Of `messages`, those in a queue's own log. They have no position. */
  readonly ownMessages: number;
  /** What can be done to this one. */
  readonly actions: readonly BacklogAction[];
}

export type SeekTarget =
  | 'earliest'
  | 'latest'
  | { readonly offset: number }
  | { readonly timeMs: number }
  /** So many messages from the present position, and backwards if negative. */
  | { readonly by: number };

/** Without `topic` or `partition`, it applies to all that the reader has. */
export interface Move {
  readonly topic?: string;
  readonly partition?: number;
  readonly to: SeekTarget;
}

export interface Moved {
  readonly topic: string;
  readonly partition: number;
  readonly from: number | null;
  readonly to: number;
  /** The messages that the reader will get again, and those that it will never get. */
  readonly repeated: number;
  readonly skipped: number;
}

export interface MoveOptions {
  readonly dryRun?: boolean;
  /** A Kafka group that has members is refused as `busy`, unless they may be made to rejoin at the new offsets. */
  readonly force?: boolean;
}

export interface Outcome {
  /** The ids of the messages that it was done to. */
  readonly done: readonly string[];
  readonly failed: readonly { readonly id: string; readonly reason: string }[];
}

/** Is told, in a sentence, of a part that a list goes without. */
export type OnMissing = (problem: string) => void;

export interface BacklogFilter {
  readonly scope?: string;
  /** In a cluster, leaves out what other brokers own. Over all brokers each position then appears once. */
  readonly localOnly?: boolean;
  /** With this, what a silent broker or an unowned bundle has may be left out. Without it the list is whole, or fails. */
  readonly onMissing?: OnMissing;
}

/** Whose rights apply. `broker` is the broker itself, which may do everything. */
export type Caller = Principal | 'broker';

/**
 * One kind of reader, as an operator sees it. Every method works on any broker of a cluster, holds the caller to the
 * rights that the protocol would ask for, and refuses with an `OperationError`.
 */
export interface BacklogSource {
  readonly kind: string;
  /** Whether its ids have a `topic`. */
  readonly isPerTopic?: boolean;
  /** Those that the caller may see. */
  list(caller: Caller, filter: BacklogFilter): Promise<BacklogSummary[]>;
  /** The scopes that the caller may use, even those with nothing in them. */
  scopes?(caller: Caller): Promise<string[]>;
  describe(caller: Caller, id: BacklogId): Promise<BacklogDetail>;
  /** What waits, next first, including what consumers hold. It changes nothing, not even a redelivered flag. */
  peek(caller: Caller, id: BacklogId, query: MessageQuery): Promise<MessagePage>;
  /** `settings` are the protocol's own. */
  create?(caller: Caller, id: BacklogId, settings: Readonly<Record<string, unknown>>): Promise<void>;
  /** Lays `settings` over the present ones. Null removes one. */
  configure?(caller: Caller, id: BacklogId, settings: Readonly<Record<string, unknown>>): Promise<void>;
  /** Durable when it resolves. It creates a Kafka group that does not exist, if the moves name their topics. */
  seek?(caller: Caller, id: BacklogId, moves: readonly Move[], options: MoveOptions): Promise<Moved[]>;
  /** Gives up all that waits, and resolves to how many that was. */
  purge?(caller: Caller, id: BacklogId, options: MoveOptions): Promise<number>;
  /** Gives up chosen messages. A Kafka group can skip only the next in a partition. */
  skip?(caller: Caller, id: BacklogId, messageIds: readonly string[], options: MoveOptions): Promise<Outcome>;
  /** Puts chosen dead letters back where they died, or in the queue `to`, and removes each once that is durable. */
  replay?(caller: Caller, id: BacklogId, messageIds: readonly string[], to?: string): Promise<Outcome>;
  delete?(caller: Caller, id: BacklogId): Promise<void>;
}
