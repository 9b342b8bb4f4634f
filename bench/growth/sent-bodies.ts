import { ArrivalError } from '../load/arrivals.ts';

/** Random bodies that were acknowledged, in an order that only the broker knows. */
export class SentBodies {
  readonly #bodies = new Set<string>();

  get count(): number {
    return this.#bodies.size;
  }

  add(body: Buffer): void {
    this.#bodies.add(body.toString('latin1'));
  }

  async verify(stored: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<void> {
    const missing = new Set(this.#bodies);
    for await (const body of stored) {
      if (!missing.delete(body.toString('latin1'))) throw new ArrivalError('A message came twice or was never sent');
    }
    if (missing.size > 0) throw new ArrivalError(`${missing.size} of ${this.#bodies.size} messages did not arrive`);
  }
}
