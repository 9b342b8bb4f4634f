import type { AppliedPolicy } from '../topology/applied-policy.ts';
import { queueTypeOf } from '../topology/arguments.ts';
import { type FieldTable, integerOf, textOf } from '../wire/field-value.ts';

export type Overflow = 'drop-head' | 'reject-publish' | 'reject-publish-dlx';

export interface DeadLetterSettings {
  readonly exchange: string;
  readonly routingKey: string | undefined;
  /** A dead letter that no queue takes is kept and tried again, instead of dropped. */
  readonly isInsistent: boolean;
}

/** What a queue's arguments and policies come to. A limit that is not set is infinite. */
export interface QueueSettings {
  readonly isQuorum: boolean;
  readonly messageTtlMs: number;
  readonly expiresMs: number;
  readonly maxLength: number;
  readonly maxBytes: number;
  readonly overflow: Overflow;
  readonly deadLetter: DeadLetterSettings | undefined;
  readonly maxPriority: number;
  readonly hasSingleActiveConsumer: boolean;
  /** How often a message may come back to the queue. */
  readonly deliveryLimit: number;
  readonly consumerTimeoutMs: number;
}

export const UNLIMITED = Number.POSITIVE_INFINITY;
const DEFAULT_DELIVERY_LIMIT = 20;

/** Reads a setting from both places, by its policy key. */
class Sources {
  readonly #arguments: FieldTable;
  readonly #policy: AppliedPolicy['definition'];

  constructor(table: FieldTable, policy: AppliedPolicy) {
    this.#arguments = table;
    this.#policy = policy.definition;
  }

  numbers(key: string): number[] {
    const argument = this.#arguments.get(`x-${key}`);
    return [argument && integerOf(argument), this.#policy.get(key)].filter((value) => typeof value === 'number');
  }

  lowest(key: string): number {
    return Math.min(...this.numbers(key).filter((value) => value >= 0));
  }

  /** The argument's value before the policy's. */
  texts(key: string): string[] {
    const values = [textOf(this.#arguments.get(`x-${key}`)), this.#policy.get(key)];
    return values.filter((value) => typeof value === 'string');
  }
}

function overflowOf(sources: Sources, isQuorum: boolean): Overflow {
  // RabbitMQ's quorum queues let the policy win here, and treat the mode that they lack as the default.
  const mode = sources.texts('overflow').at(isQuorum ? -1 : 0);
  return mode === 'reject-publish' || (mode === 'reject-publish-dlx' && !isQuorum) ? mode : 'drop-head';
}

function deadLetterOf(sources: Sources, mayInsist: boolean): DeadLetterSettings | undefined {
  const [exchange] = sources.texts('dead-letter-exchange');
  if (exchange === undefined) return undefined;
  const isInsistent = mayInsist && sources.texts('dead-letter-strategy')[0] === 'at-least-once';
  return { exchange, routingKey: sources.texts('dead-letter-routing-key')[0], isInsistent };
}

function resolve(table: FieldTable, policy: AppliedPolicy): QueueSettings {
  const sources = new Sources(table, policy);
  const type = queueTypeOf(table);
  const isQuorum = type === 'quorum';
  const overflow = overflowOf(sources, isQuorum);
  const maxPriority = table.get('x-max-priority');
  // A negative limit is none.
  const deliveryLimit =
    sources.numbers('delivery-limit').length > 0 ? sources.lowest('delivery-limit') : DEFAULT_DELIVERY_LIMIT;
  return {
    isQuorum,
    messageTtlMs: sources.lowest('message-ttl'),
    expiresMs: type === 'stream' ? UNLIMITED : sources.lowest('expires'),
    maxLength: sources.lowest('max-length'),
    maxBytes: sources.lowest('max-length-bytes'),
    overflow,
    deadLetter: deadLetterOf(sources, isQuorum && overflow === 'reject-publish'),
    maxPriority: (maxPriority && integerOf(maxPriority)) ?? 0,
    hasSingleActiveConsumer: table.get('x-single-active-consumer')?.value === true,
    deliveryLimit: isQuorum ? deliveryLimit : UNLIMITED,
    consumerTimeoutMs: sources.lowest('consumer-timeout'),
  };
}

let plainSettings: QueueSettings | undefined;

export function settingsOf(table: FieldTable, policy: AppliedPolicy): QueueSettings {
  if (table.size > 0 || policy.definition.size > 0) return resolve(table, policy);
  plainSettings ??= resolve(table, policy);
  return plainSettings;
}

export function hasLengthLimit({ maxLength, maxBytes }: QueueSettings): boolean {
  return maxLength !== UNLIMITED || maxBytes !== UNLIMITED;
}
