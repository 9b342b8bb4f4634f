// Payloads for the codec rows: click-stream events as JSON, with the repeated names and random ids that real ones have.

const ACTIONS = ['page_view', 'search', 'add_to_cart', 'remove_from_cart', 'checkout', 'rate_product', 'share'];
const COUNTRIES = ['US', 'DE', 'IN', 'BR', 'JP', 'GB', 'FR', 'NG', 'ID', 'MX', 'CA', 'AU'];
const PLATFORMS = ['Windows NT 10.0; Win64; x64', 'Macintosh; Intel Mac OS X 14_5', 'Linux; Android 14', 'iPhone'];
const CATEGORIES = ['books', 'garden', 'kitchen', 'audio', 'toys', 'shoes', 'outdoor', 'office', 'grocery', 'games'];
const WORDS = 'blue small steel classic wireless organic folding travel spare large cotton smart kit set pro'.split(
  ' ',
);
const FIRST_EVENT_MS = Date.UTC(2025, 0, 1);

/** The same seed gives the same events, so every broker and every run gets the same bytes. */
export class JsonEvents {
  #state: number;
  #timeMs = FIRST_EVENT_MS;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** A JSON object of exactly `bytes`: as many items as fit, and a note that fills the rest. */
  next(bytes: number): Buffer {
    const event = { ...this.#envelope(), items: [] as object[], note: '' };
    const spareBytes = (): number => bytes - JSON.stringify(event).length;
    if (spareBytes() < 0) throw new RangeError(`An event does not fit in ${bytes} bytes`);
    while (spareBytes() >= 0) event.items.push(this.#item());
    event.items.pop();
    const noteBytes = spareBytes();
    event.note = this.#words(Math.ceil(noteBytes / 4) + 1).slice(0, noteBytes);
    return Buffer.from(JSON.stringify(event));
  }

  #envelope(): object {
    this.#timeMs += this.#below(50);
    return {
      eventId: [8, 4, 4, 4, 12].map((digits) => this.#hex(digits)).join('-'),
      time: new Date(this.#timeMs).toISOString(),
      action: this.#pick(ACTIONS),
      user: { id: this.#below(10_000_000), session: this.#hex(16), country: this.#pick(COUNTRIES) },
      client: {
        address: [10, this.#below(256), this.#below(256), this.#below(256)].join('.'),
        agent: `Mozilla/5.0 (${this.#pick(PLATFORMS)}) Chrome/${120 + this.#below(12)}.0`,
      },
      page: `https://shop.example/${this.#pick(CATEGORIES)}/${this.#below(100_000)}`,
      durationMs: this.#below(5000),
    };
  }

  #item(): object {
    return {
      sku: `SKU-${this.#below(1_000_000)}`,
      name: this.#words(3),
      category: this.#pick(CATEGORIES),
      price: this.#below(20_000) / 100,
      quantity: 1 + this.#below(4),
      inStock: this.#below(10) > 0,
    };
  }

  #words(count: number): string {
    return Array.from({ length: count }, () => this.#pick(WORDS)).join(' ');
  }

  #hex(digits: number): string {
    return Array.from({ length: digits }, () => this.#below(16).toString(16)).join('');
  }

  #pick(choices: readonly string[]): string {
    return choices[this.#below(choices.length)] as string;
  }

  /** A linear congruential generator, of which only the high bits are used. */
  #below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }
}
