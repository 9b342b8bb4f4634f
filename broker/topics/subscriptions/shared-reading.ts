import { ParsedBatchCache } from './parsed-batch-cache.ts';

/** What a window may read ahead however little is left, so that small batches are not read one at a time. */
export const MIN_READ_AHEAD_BYTES = 16 * 1024;

/** What the open backlogs of all topics share: parsed batches, and an allowance for reading ahead. */
export class SharedReading {
  readonly cache: ParsedBatchCache;
  readonly #readerCounts = new Map<string, number>();
  #spareBytes: number;

  /** The cache and the allowance get `bytes` each. */
  constructor(bytes: number) {
    this.cache = new ParsedBatchCache(bytes);
    this.#spareBytes = bytes;
  }

  addReader(logId: string): void {
    this.#readerCounts.set(logId, (this.#readerCounts.get(logId) ?? 0) + 1);
  }

  removeReader(logId: string): void {
    const count = (this.#readerCounts.get(logId) ?? 0) - 1;
    if (count > 0) this.#readerCounts.set(logId, count);
    else this.#readerCounts.delete(logId);
  }

  hasOneReader(logId: string): boolean {
    return this.#readerCounts.get(logId) === 1;
  }

  /** Returns how much may be read ahead, which has to be given back. */
  takeReadAhead(wantedBytes: number): number {
    const bytes = Math.min(wantedBytes, this.#spareBytes + MIN_READ_AHEAD_BYTES);
    this.#spareBytes -= Math.max(bytes - MIN_READ_AHEAD_BYTES, 0);
    return bytes;
  }

  giveBackReadAhead(bytes: number): void {
    this.#spareBytes += Math.max(bytes - MIN_READ_AHEAD_BYTES, 0);
  }
}
