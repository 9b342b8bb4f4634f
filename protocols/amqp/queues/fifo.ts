/** First in, first out, in constant time however long it grows, which `Array.shift` is not. */
export class Fifo<Item> {
  #incoming: Item[] = [];
  /** Oldest last. */
  #outgoing: Item[] = [];

  get length(): number {
    return this.#incoming.length + this.#outgoing.length;
  }

  get first(): Item | undefined {
    return this.#outgoing.length > 0 ? this.#outgoing.at(-1) : this.#incoming[0];
  }

  push(item: Item): void {
    this.#incoming.push(item);
  }

  /** Oldest first. */
  items(): Item[] {
    return this.#outgoing.toReversed().concat(this.#incoming);
  }

  keep(isKept: (item: Item) => boolean): void {
    this.#incoming = this.#incoming.filter(isKept);
    this.#outgoing = this.#outgoing.filter(isKept);
  }

  shift(): Item | undefined {
    if (this.#outgoing.length === 0) [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    return this.#outgoing.pop();
  }
}
