import type { PrivateQueue } from '../../../broker/queues/private-queues.ts';
import type { Consumer, Subscription } from '../../../broker/subscriptions/subscription.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import type { NewRecord, StoredRecord } from '../../../storage/records/record.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Outcome, QueueConsumer, QueueContents, QueuedMessage, QueueSizes, Receipt } from './queue-contents.ts';
import { contentOf } from './stored-message.ts';

class OffsetReceipt implements Receipt {
  readonly #subscription: Subscription;
  readonly #offset: number;

  constructor(subscription: Subscription, offset: number) {
    this.#subscription = subscription;
    this.#offset = offset;
  }

  settle(outcome: Outcome): void {
    if (outcome === 'requeued') this.#subscription.release(this.#offset);
    else this.#subscription.acknowledge(this.#offset);
  }
}

/** A queue whose messages each go to one consumer, and are gone once acknowledged. */
export class ClassicContents implements QueueContents {
  readonly #store: PrivateQueue;
  readonly #subscription: Subscription;
  readonly #consumers = new Map<QueueConsumer, Consumer>();

  constructor(store: PrivateQueue) {
    this.#store = store;
    this.#subscription = store.subscription;
  }

  get readyCount(): number {
    return this.#subscription.readyCount;
  }

  get unacknowledgedCount(): number {
    return this.#subscription.unacknowledgedCount;
  }

  sizes(): Promise<QueueSizes> {
    return Promise.reject(new AmqpError('NOT_IMPLEMENTED', 'the size of a queue in bytes'));
  }

  isActive(consumer: QueueConsumer): boolean {
    return this.#consumers.has(consumer);
  }

  append(records: readonly NewRecord[], hasPersistent: boolean): Promise<unknown> {
    return this.#store.append(buildBatch(records), hasPersistent ? undefined : 'os');
  }

  addConsumer(consumer: QueueConsumer): void {
    const adapter: Consumer = {
      hasCredit: () => consumer.hasCredit(),
      fail: (error) => consumer.fail(error),
      deliver: (record, earlierDeliveries) => {
        try {
          consumer.deliver(this.#messageOf(record, earlierDeliveries));
        } catch (error) {
          this.#subscription.release(record.offset);
          consumer.fail(error as Error);
        }
      },
    };
    this.#consumers.set(consumer, adapter);
    this.#subscription.addConsumer(adapter);
  }

  removeConsumer(consumer: QueueConsumer): void {
    const adapter = this.#consumers.get(consumer);
    this.#consumers.delete(consumer);
    if (adapter) this.#subscription.removeConsumer(adapter);
  }

  dispatch(): void {
    this.#subscription.dispatch();
  }

  async take(): Promise<QueuedMessage | undefined> {
    const taken = await this.#subscription.take();
    if (!taken) return undefined;
    try {
      return this.#messageOf(taken.record, taken.earlierDeliveries);
    } catch (error) {
      this.#subscription.release(taken.record.offset);
      throw error;
    }
  }

  purge(): Promise<number> {
    return this.#subscription.purge();
  }

  flush(): Promise<void> {
    return this.#subscription.flush();
  }

  #messageOf(record: StoredRecord, earlierDeliveries: number): QueuedMessage {
    const receipt = new OffsetReceipt(this.#subscription, record.offset);
    return { content: contentOf(record), redelivered: earlierDeliveries > 0, receipt };
  }
}
