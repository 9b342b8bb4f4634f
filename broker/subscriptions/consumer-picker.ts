export interface Candidate {
  hasCredit(): boolean;
}

export interface RankedCandidate extends Candidate {
  /** The higher comes first. */
  readonly priority: number;
  /** How many of its deliveries await an answer. */
  readonly heldCount: number;
}

/** How a subscription chooses among its consumers. */
export interface ConsumerPicker<Consumer> {
  readonly size: number;
  add(consumer: Consumer): void;
  remove(consumer: Consumer): void;
  /** Who would get the next record. Asking uses up no turn, because the record may yet have to be read. */
  peek(): Consumer | undefined;
  /** The consumer has answered a delivery, which may have given it credit. */
  onAnswered?(consumer: Consumer): void;
  /** The consumer that `peek` last named has been given a record. */
  advance(): void;
  /** Removes and returns them all. */
  drain(): Consumer[];
}

/**
 * A shared subscription: consumers with credit take turns. As in RabbitMQ, a newcomer joins the back of the line, and so
 * does one that was passed over for lack of credit, when it next answers.
 */
export class RoundRobinPicker<Consumer extends Candidate> implements ConsumerPicker<Consumer> {
  /** A ring, whose front is at `#next`. */
  readonly #consumers: Consumer[] = [];
  readonly #passedOver = new Set<Consumer>();
  #next = 0;
  #peeked = 0;

  get size(): number {
    return this.#consumers.length;
  }

  add(consumer: Consumer): void {
    this.#consumers.splice(this.#next++, 0, consumer);
  }

  remove(consumer: Consumer): void {
    const index = this.#consumers.indexOf(consumer);
    if (index < 0) return;
    this.#consumers.splice(index, 1);
    this.#passedOver.delete(consumer);
    if (index < this.#next) this.#next--;
  }

  onAnswered(consumer: Consumer): void {
    if (!this.#passedOver.has(consumer)) return;
    this.remove(consumer);
    this.add(consumer);
  }

  peek(): Consumer | undefined {
    const count = this.#consumers.length;
    for (let step = 0; step < count; step++) {
      this.#peeked = (this.#next + step) % count;
      const consumer = this.#consumers[this.#peeked] as Consumer;
      if (consumer.hasCredit()) return consumer;
      this.#passedOver.add(consumer);
    }
    return undefined;
  }

  advance(): void {
    this.#next = this.#peeked + 1;
    if (this.#passedOver.size > 0) this.#passedOver.delete(this.#consumers[this.#peeked] as Consumer);
  }

  drain(): Consumer[] {
    this.#passedOver.clear();
    this.#next = 0;
    return this.#consumers.splice(0);
  }
}

/** A consumer gets a record only while none of a higher priority has credit. Equals take turns. */
export class PriorityPicker<Consumer extends RankedCandidate> implements ConsumerPicker<Consumer> {
  /** Highest first. */
  #ranks: { readonly priority: number; readonly picker: RoundRobinPicker<Consumer> }[] = [];
  #peeked: RoundRobinPicker<Consumer> | undefined;

  get size(): number {
    let size = 0;
    for (const { picker } of this.#ranks) size += picker.size;
    return size;
  }

  add(consumer: Consumer): void {
    let rank = this.#ranks.find(({ priority }) => priority === consumer.priority);
    if (!rank) {
      rank = { priority: consumer.priority, picker: new RoundRobinPicker() };
      this.#ranks = [...this.#ranks, rank].sort((a, b) => b.priority - a.priority);
    }
    rank.picker.add(consumer);
  }

  remove(consumer: Consumer): void {
    this.#ranks.find(({ priority }) => priority === consumer.priority)?.picker.remove(consumer);
    this.#ranks = this.#ranks.filter(({ picker }) => picker.size > 0);
  }

  onAnswered(consumer: Consumer): void {
    for (const { picker } of this.#ranks) picker.onAnswered(consumer);
  }

  peek(): Consumer | undefined {
    for (const { picker } of this.#ranks) {
      this.#peeked = picker;
      const consumer = picker.peek();
      if (consumer) return consumer;
    }
    return undefined;
  }

  advance(): void {
    this.#peeked?.advance();
  }

  drain(): Consumer[] {
    return this.#ranks.splice(0).flatMap(({ picker }) => picker.drain());
  }
}

/** One consumer gets everything. When it leaves, the earliest of the highest priority follows it. */
export class SingleActivePicker<Consumer extends RankedCandidate> implements ConsumerPicker<Consumer> {
  readonly #yieldsToPriority: boolean;
  /** In order of succession, the active one among them. */
  readonly #consumers: Consumer[] = [];
  #active: Consumer | undefined;

  /** With `yieldsToPriority`, a consumer that is outranked gets no more, and is replaced once it holds nothing. */
  constructor(yieldsToPriority: boolean) {
    this.#yieldsToPriority = yieldsToPriority;
  }

  get size(): number {
    return this.#consumers.length;
  }

  get active(): Consumer | undefined {
    if (this.#yieldsToPriority && this.#active?.heldCount === 0) this.#active = this.#consumers[0];
    return this.#active;
  }

  add(consumer: Consumer): void {
    const place = this.#consumers.findLastIndex(({ priority }) => priority >= consumer.priority) + 1;
    this.#consumers.splice(place, 0, consumer);
    this.#active ??= consumer;
  }

  remove(consumer: Consumer): void {
    const index = this.#consumers.indexOf(consumer);
    if (index >= 0) this.#consumers.splice(index, 1);
    if (this.#active === consumer) this.#active = this.#consumers[0];
  }

  peek(): Consumer | undefined {
    const { active } = this;
    if (this.#yieldsToPriority && active !== this.#consumers[0]) return undefined;
    return active?.hasCredit() ? active : undefined;
  }

  advance(): void {}

  drain(): Consumer[] {
    this.#active = undefined;
    return this.#consumers.splice(0);
  }
}
