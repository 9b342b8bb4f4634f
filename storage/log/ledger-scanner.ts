import { background } from '../background-pacer.ts';
import type { BufferLoan } from '../buffer-loan.ts';
import { StorageError } from '../errors.ts';
import type { LedgerId, LedgerStore } from '../ledger/ledger-store.ts';
import { decodeEnvelope, ENVELOPE_BYTES } from './entry.ts';

/** How much a scan that has no other limit reads at a time. */
export const SCAN_BYTES = 1024 * 1024;
/** What is read is checked, and what is kept is written and synced, each in one piece that live traffic waits for. */
const PACED_SCAN_BYTES = 256 * 1024;

/** How much a scan that nobody waits for is to read next. */
export function backgroundScanBytes(): number {
  return background.isPacing ? PACED_SCAN_BYTES : SCAN_BYTES;
}

/** A whole batch or checkpoint. */
export interface LedgerItem {
  readonly kind: number;
  readonly firstEntry: number;
  readonly appendTimeMs: number;
  readonly payload: Buffer;
}

/** Is given a ledger's entries in order, and gives back each item with its last fragment. */
export class ItemJoiner {
  readonly #ledgerId: LedgerId;
  #fragments: Buffer[] = [];

  constructor(ledgerId: LedgerId) {
    this.#ledgerId = ledgerId;
  }

  get isBetweenItems(): boolean {
    return this.#fragments.length === 0;
  }

  take(entry: Buffer, entryId: number): LedgerItem | undefined {
    const { kind, fragment, fragmentCount, appendTimeMs } = decodeEnvelope(entry, this.#ledgerId);
    if (fragment !== this.#fragments.length) {
      throw new StorageError('CORRUPT', `entry ${entryId} of ledger ${this.#ledgerId} is a fragment out of place`);
    }
    let payload = entry.subarray(ENVELOPE_BYTES);
    if (fragmentCount > 1) {
      if (this.#fragments.push(payload) < fragmentCount) return undefined;
      payload = Buffer.concat(this.#fragments);
      this.#fragments = [];
    }
    return { kind, firstEntry: entryId - fragment, appendTimeMs, payload };
  }
}

/** Reads a ledger forwards and joins fragments. Fragments that a crash left without their last are dropped. */
export class LedgerScanner {
  readonly #store: LedgerStore;
  readonly #ledgerId: LedgerId;
  readonly #entryCount: number;
  readonly #joiner: ItemJoiner;
  #nextEntry: number;

  constructor(store: LedgerStore, ledgerId: LedgerId, firstEntry: number, entryCount: number) {
    this.#store = store;
    this.#ledgerId = ledgerId;
    this.#joiner = new ItemJoiner(ledgerId);
    this.#nextEntry = firstEntry;
    this.#entryCount = entryCount;
  }

  get done(): boolean {
    return this.#nextEntry >= this.#entryCount;
  }

  /** Whether it holds no fragment, and so no part of a loan. */
  get isBetweenItems(): boolean {
    return this.#joiner.isBetweenItems;
  }

  /** Reads about `maxBytes` more, and returns the items that this completes. */
  async next(maxBytes: number, loan?: BufferLoan): Promise<LedgerItem[]> {
    const range = { firstEntry: this.#nextEntry, lastEntry: this.#entryCount - 1, maxBytes, loan };
    const items: LedgerItem[] = [];
    for (const entry of await this.#store.read(this.#ledgerId, range)) {
      const item = this.#joiner.take(entry, this.#nextEntry++);
      if (item) items.push(item);
    }
    return items;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<LedgerItem[]> {
    while (!this.done) yield await this.next(SCAN_BYTES);
  }
}
