/** A stored message of any protocol, as an operator sees it. */
export interface ShownMessage {
  /** Opaque, and the same for as long as the message stays where it is. */
  readonly id: string;
  /** Absent for a message in a queue's own log. */
  readonly topic?: string;
  readonly partition?: number;
  readonly offset: number;
  readonly timestampMs: number;
  /** An AMQP message's is its routing key. */
  readonly key: Buffer | null;
  /** Cut at the query's `maxValueBytes`. */
  readonly value: Buffer | null;
  /** The whole value's length. */
  readonly valueBytes: number;
  readonly headers: readonly { readonly name: string; readonly value: Buffer | null }[];
  /** What only its protocol has, as plain JSON: AMQP's exchange, properties and typed headers. */
  readonly attributes?: Readonly<Record<string, unknown>>;
  /** Whether a consumer has it now. */
  readonly isHeld?: boolean;
  readonly deadLetter?: { readonly queue: string; readonly reason: string; readonly count: number };
}

/** Every condition must hold. */
export interface MessageQuery {
  readonly topic?: string;
  readonly partition?: number;
  /** The first offset to look at. */
  readonly offset?: number;
  /** The earliest time to look at. */
  readonly timeMs?: number;
  /** The whole key. */
  readonly key?: Buffer;
  /** Occurs in the key, the value or a header, as UTF-8. */
  readonly text?: string;
  /** The `next` of an earlier page of the same query. */
  readonly after?: string;
  readonly limit: number;
  readonly maxValueBytes: number;
}

/** A search looks at a bounded amount, so a page may be short, or empty, and still have a `next`. */
export interface MessagePage {
  readonly messages: readonly ShownMessage[];
  /** How many messages were looked at. */
  readonly scanned: number;
  /** Null at the end. */
  readonly next: string | null;
}
