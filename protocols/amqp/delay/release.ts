import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { Declined, type Destination, type Publisher, type Run } from '../queues/destination.ts';
import { propertiesOf } from '../queues/stored-message.ts';
import { checkProperties } from '../wire/properties.ts';

/**
 * The messages that leave a delayed exchange together. They share one publisher, because a promise for each would
 * outlive the young generation while the disk syncs, and swell the heap.
 */
export class Release implements Publisher {
  declinedCount = 0;
  /** By the order of sending, the messages that a destination could not store. */
  readonly errors = new Map<number, Error>();
  #sentCount = 0;
  #awaitedCount = 0;
  #onAnswered: (() => void) | undefined;

  send(destinations: readonly Destination[], record: NewRecord): void {
    const properties = propertiesOf(record);
    const summary = checkProperties(properties);
    const bytes = properties.length + valueBytesOf(record);
    const publication = { record, summary, bytes, publisher: this, sequence: this.#sentCount++, mustSync: true };
    this.#awaitedCount += destinations.length;
    for (const destination of destinations) destination.accept(publication);
  }

  onStored({ firstSequence, count }: Run, failure: Error | undefined): void {
    if (failure instanceof Declined) this.declinedCount += count;
    else if (failure) for (let step = 0; step < count; step++) this.errors.set(firstSequence + step, failure);
    this.#awaitedCount -= count;
    if (this.#awaitedCount === 0) this.#onAnswered?.();
  }

  /** Comes after the last `send`. Resolves once every destination has answered for every message. */
  answered(): Promise<void> {
    return new Promise((resolve) => {
      this.#onAnswered = resolve;
      if (this.#awaitedCount === 0) resolve();
    });
  }
}
