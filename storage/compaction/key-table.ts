import crypto from 'node:crypto';

/** At 24 bytes a slot, a table of this many keys takes 32 MB. */
export const MAX_KEYS_PER_PASS = 1_000_000;
const MAX_LOAD = 0.75;
/** 128 bits of SHA-256, so that no two keys are taken for one, by chance or by design. */
const DIGEST_WORDS = 4;
const WORD_BYTES = 4;
const FREE = 0;

/**
 * A byte to a character. A `Hash` and a buffer for each key would cost more than the hashing, most of it in the
 * collector's pauses, but Node has had the one-shot call only since 20.12.
 */
const digestOf: (key: Buffer) => string =
  typeof crypto.hash === 'function'
    ? (key) => crypto.hash('sha256', key, 'binary')
    : (key) => crypto.createHash('sha256').update(key).digest('binary');

function wordOf(digest: string, word: number): number {
  let value = 0;
  for (let byte = 0; byte < WORD_BYTES; byte++) value = (value << 8) | digest.charCodeAt(word * WORD_BYTES + byte);
  return value;
}

/** The latest offset of each key, in memory whose size is fixed whatever the keys' lengths. */
export class KeyTable {
  readonly #digests: Int32Array;
  /** Each is one more than the offset, so that untouched memory reads as `FREE`. */
  readonly #offsets: Float64Array;
  /** Keeps a producer from choosing keys that crowd into one run of slots. */
  readonly #scatter = crypto.randomInt(2 ** 32) | 1;
  #keysLeft: number;

  constructor(maxKeys: number) {
    const slotCount = Math.floor(maxKeys / MAX_LOAD) + 1;
    this.#digests = new Int32Array(slotCount * DIGEST_WORDS);
    this.#offsets = new Float64Array(slotCount);
    this.#keysLeft = maxKeys;
  }

  /** False, with nothing changed, if the key is new and the table is full. */
  put(key: Buffer, offset: number): boolean {
    const digest = digestOf(key);
    const slot = this.#slotOf(digest);
    if (this.#offsets[slot] === FREE) {
      if (this.#keysLeft === 0) return false;
      this.#keysLeft--;
      for (let word = 0; word < DIGEST_WORDS; word++) {
        this.#digests[slot * DIGEST_WORDS + word] = wordOf(digest, word);
      }
    }
    this.#offsets[slot] = offset + 1;
    return true;
  }

  /** -1 for a key that was never put. */
  latestOffsetOf(key: Buffer): number {
    return (this.#offsets[this.#slotOf(digestOf(key))] as number) - 1;
  }

  /** The slot that holds the digest, or the free one where it belongs. */
  #slotOf(digest: string): number {
    const slotCount = this.#offsets.length;
    let slot = Math.floor(((Math.imul(wordOf(digest, 0), this.#scatter) >>> 0) / 2 ** 32) * slotCount);
    while (this.#offsets[slot] !== FREE && !this.#holds(slot, digest)) slot = (slot + 1) % slotCount;
    return slot;
  }

  #holds(slot: number, digest: string): boolean {
    for (let word = 0; word < DIGEST_WORDS; word++) {
      if (this.#digests[slot * DIGEST_WORDS + word] !== wordOf(digest, word)) return false;
    }
    return true;
  }
}
