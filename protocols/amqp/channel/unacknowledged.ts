import { preconditionFailed } from '../wire/errors.ts';

/** A channel's deliveries that await an answer, by delivery tag. Taking one out costs constant time, amortised. */
export class Unacknowledged<Delivery> {
  /** In the order of their tags. */
  readonly #byTag = new Map<number, Delivery>();
  #lastTag = 0;
  /** No delivery with this tag or a lower one is left. */
  #clearedTag = 0;

  get size(): number {
    return this.#byTag.size;
  }

  /** The tag for a delivery that needs no answer. */
  skipTag(): number {
    return ++this.#lastTag;
  }

  add(delivery: Delivery): number {
    if (this.#byTag.size === 0) this.#clearedTag = this.#lastTag;
    this.#byTag.set(++this.#lastTag, delivery);
    return this.#lastTag;
  }

  /** Takes what an ack, nack or reject names, oldest first. With `multiple`, tag 0 means all. */
  take(tag: number, multiple: boolean): Delivery[] {
    if (multiple && tag === 0) return this.takeAll();
    const delivery = this.#byTag.get(tag);
    if (delivery === undefined) throw preconditionFailed(`unknown delivery tag ${tag}`);
    if (multiple) return this.#takeUpTo(tag);
    this.#byTag.delete(tag);
    return [delivery];
  }

  takeAll(): Delivery[] {
    const all = [...this.#byTag.values()];
    this.#byTag.clear();
    return all;
  }

  #takeUpTo(lastTag: number): Delivery[] {
    const taken: Delivery[] = [];
    const take = (tag: number): void => {
      const delivery = this.#byTag.get(tag);
      if (delivery !== undefined) taken.push(delivery);
      this.#byTag.delete(tag);
    };
    // Iterating a Map from its start steps over its deleted entries every time, so counting is the usual way. It would
    // be slow only across a long stretch of tags that were answered one by one.
    if (lastTag - this.#clearedTag <= this.#byTag.size) {
      for (let tag = this.#clearedTag + 1; tag <= lastTag; tag++) take(tag);
    } else {
      for (const tag of this.#byTag.keys()) if (tag <= lastTag) take(tag);
    }
    this.#clearedTag = lastTag;
    return taken;
  }
}
