import { MAX_BROKER_UNCOMMITTED_BYTES, MAX_UNCOMMITTED_BYTES } from '../limits.ts';
import type { Destination } from '../queues/destination.ts';
import type { Outcome } from '../queues/queue-contents.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { heldBytes, type Publish } from './command.ts';
import type { Delivery } from './unacknowledged.ts';

const POINTER_BYTES = 8;

/** Counts what the transactions of a connection, or of the broker, hold. */
interface Holder {
  uncommittedBytes: number;
}

export interface HeldPublish {
  readonly message: Publish;
  /** As in RabbitMQ, a message is routed when it is published and not when it is committed. */
  readonly destinations: readonly Destination[];
}

export interface Settlement {
  readonly deliveries: readonly Delivery[];
  readonly outcome: Outcome;
}

/** What a channel in `tx` mode has published and answered since its last commit or rollback. */
export class Transaction {
  readonly #connection: Holder;
  readonly #broker: Holder;
  #publishes: HeldPublish[] = [];
  #settlements: Settlement[] = [];
  #settledCount = 0;
  #bytes = 0;

  constructor(connection: Holder, broker: Holder) {
    this.#connection = connection;
    this.#broker = broker;
  }

  get publishCount(): number {
    return this.#publishes.length;
  }

  get settledCount(): number {
    return this.#settledCount;
  }

  /** Only the client can free this memory, so going beyond the limit is refused where other input would pause. */
  publish(message: Publish, destinations: readonly Destination[]): void {
    const bytes = heldBytes(message, 0) + destinations.length * POINTER_BYTES;
    if (this.#connection.uncommittedBytes + bytes > MAX_UNCOMMITTED_BYTES) {
      throw preconditionFailed(`uncommitted messages on this connection exceed ${MAX_UNCOMMITTED_BYTES} bytes`);
    }
    if (this.#broker.uncommittedBytes + bytes > MAX_BROKER_UNCOMMITTED_BYTES) {
      throw preconditionFailed(`uncommitted messages on all connections exceed ${MAX_BROKER_UNCOMMITTED_BYTES} bytes`);
    }
    this.#count(bytes);
    this.#publishes.push({ message: message.copy(), destinations });
  }

  settle(deliveries: readonly Delivery[], outcome: Outcome): void {
    if (deliveries.length > 0) this.#settlements.push({ deliveries, outcome });
    for (const { count } of deliveries) this.#settledCount += count;
  }

  takePublishes(): HeldPublish[] {
    const publishes = this.#publishes;
    this.#count(-this.#bytes);
    this.#publishes = [];
    return publishes;
  }

  takeSettlements(): Settlement[] {
    const settlements = this.#settlements;
    this.#settledCount = 0;
    this.#settlements = [];
    return settlements;
  }

  /** Drops the messages, and returns the deliveries that are unanswered again. */
  rollBack(): Delivery[] {
    this.takePublishes();
    return this.takeSettlements().flatMap(({ deliveries }) => deliveries);
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    this.#connection.uncommittedBytes += bytes;
    this.#broker.uncommittedBytes += bytes;
  }
}
