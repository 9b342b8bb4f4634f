import type { NewRecord } from '../../../storage/records/record.ts';
import type { StreamSource } from '../streams/stream-reader.ts';
import type { FieldTable } from '../wire/field-value.ts';
import type { Content } from '../wire/frames.ts';
import type { Intake } from './intake.ts';
import type { TopicLanes } from './queue-lanes.ts';
import type { ReadyLine } from './ready-line.ts';

export type Outcome = 'acknowledged' | 'rejected' | 'requeued';

/** Stands for a message that has been handed out. It holds a position, never the message's bytes. */
export interface Receipt {
  /** The length of the body, or of a run's bodies. */
  readonly bytes: number;
  /** Called once. */
  settle(outcome: Outcome): void;
  /** Set if it stands for a run: a receipt for some of its messages, to be settled in place of this one. */
  part?(first: number, count: number): Receipt;
}

export interface QueuedMessage {
  readonly content: Content;
  readonly redelivered: boolean;
  readonly receipt: Receipt;
}

/** Messages that leave together, none of which has been delivered before. */
export interface QueuedRun {
  readonly contents: readonly Content[];
  readonly receipt: Receipt;
}

/** A consumer that can take many messages in one step. */
export interface RunConsumer {
  /** How many more deliveries its prefetch limits allow. */
  readonly credit: number;
  /** A run ends with the message that takes its frames to this size. */
  readonly roomBytes: number;
  /** What a delivery's frames add to its address, properties and body. */
  readonly framingBytes: number;
  /** Only straight after a `deliver`. The receipt may be settled from inside this call. */
  deliverRun(run: QueuedRun): void;
}

export interface ConsumerOptions {
  readonly tag: string;
  readonly noAck: boolean;
  readonly isExclusive: boolean;
  /** Zero is no limit. */
  readonly prefetch: number;
  readonly arguments: FieldTable;
}

export interface QueueConsumer {
  readonly options: ConsumerOptions;
  /** Asked before every delivery. After it turns true again, the consumer calls `QueueContents.dispatch`. */
  hasCredit(): boolean;
  /** The receipt may be settled from inside this call. The content's buffers are asked for now or never. */
  deliver(message: QueuedMessage): void;
  readonly runs?: RunConsumer;
  /** The queue could not be read, and the consumer has been removed. */
  fail(error: Error): void;
  onQueueDeleted(): void;
}

/** The lengths of message bodies, added up. */
export interface QueueSizes {
  readonly readyBytes: number;
  readonly unacknowledgedBytes: number;
}

/** The messages of an open queue, and how they reach consumers. Each type of queue has its own kind. */
export interface QueueContents {
  readonly readyCount: number;
  readonly unacknowledgedCount: number;
  sizes(): Promise<QueueSizes>;

  /** The queue's `policy` has changed. */
  onPolicyChanged?(): void;

  /** Set for a classic or quorum queue. */
  readonly line?: ReadyLine;
  /** Set for a stream: one for each partition. */
  readonly sources?: readonly StreamSource[];
  /** Set if the queue can be too full for a message. */
  readonly intake?: Intake;
  /** The partitions that a classic or quorum queue reads may have changed. */
  onTopicLanes?(lanes: TopicLanes): void;
  /** The topic that a stream has joined may have changed. */
  followTopic?(): Promise<void>;
  /** Resolves once a stream shows what its partitions on other brokers held at the call. Undefined if it has none. */
  refresh?(): Promise<unknown> | undefined;

  /**
   * Stores the records in order. Only persistent ones wait for a sync, unless `mustSync` asks for one whatever the broker's
   * durability. Fails with `PartlyDeclined` if it has stored some and had no room for the others.
   */
  append(records: readonly NewRecord[], hasPersistent: boolean, mustSync: boolean): Promise<unknown>;
  /** Resolves once messages have been offered to the consumers and dropped as due, or a few thousand of them have. */
  catchUp?(): Promise<void>;

  /** Throws the AMQP error if this kind of queue refuses the consumer. Deliveries start on a later turn. */
  addConsumer(consumer: QueueConsumer): void;
  /** What the consumer holds stays unacknowledged. */
  removeConsumer(consumer: QueueConsumer): void;
  /** False for a consumer that waits its turn behind a single active consumer. */
  isActive(consumer: QueueConsumer): boolean;
  /** Looks for deliveries to make, on a later turn. Cheap to call often. */
  dispatch(): void;
  /** Takes one message without a consumer, or nothing if none is ready. */
  take(): Promise<QueuedMessage | undefined>;

  /** Drops every ready message. Resolves to their number, once that is durable. */
  purge(): Promise<number>;
  /** Resolves once the outcomes so far are stored. */
  flush(): Promise<void>;
  /** Ends the work in the background, when the queue is deleted or the broker stops. */
  stop?(): Promise<void>;
}
