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

  shift(): Item | undefined {
    if (this.#outgoing.length === 0) [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    return this.#outgoing.pop();
  }
}
