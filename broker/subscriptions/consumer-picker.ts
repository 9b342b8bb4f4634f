import type { Consumer } from './subscription.ts';

/** How a subscription chooses among its consumers. */
export interface ConsumerPicker {
  readonly size: number;
  add(consumer: Consumer): void;
  remove(consumer: Consumer): void;
  /** Who would get the next record. Asking changes nothing, because the record may yet have to be read. */
  peek(): Consumer | undefined;
  /** The consumer that `peek` last named has been given a record. */
  advance(): void;
  /** Removes and returns them all. */
  drain(): Consumer[];
}

/** A shared subscription: consumers with credit take turns. */
export class RoundRobinPicker implements ConsumerPicker {
  #consumers: Consumer[] = [];
  #next = 0;
  #peeked = 0;

  get size(): number {
    return this.#consumers.length;
  }

  add(consumer: Consumer): void {
    this.#consumers.push(consumer);
  }

  remove(consumer: Consumer): void {
    const index = this.#consumers.indexOf(consumer);
    if (index < 0) return;
    this.#consumers.splice(index, 1);
    if (index < this.#next) this.#next--;
  }

  peek(): Consumer | undefined {
    const count = this.#consumers.length;
    for (let step = 0; step < count; step++) {
      this.#peeked = (this.#next + step) % count;
      const consumer = this.#consumers[this.#peeked] as Consumer;
      if (consumer.hasCredit()) return consumer;
    }
    return undefined;
  }

  advance(): void {
    this.#next = this.#peeked + 1;
  }

  drain(): Consumer[] {
    return this.#consumers.splice(0);
  }
}
