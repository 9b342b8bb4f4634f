import { PAGE_BYTES } from './file-index.ts';

/** The most recently used index pages. File numbers are never reused, so a page cannot go stale. */
export class PageCache {
  readonly #maxPages: number;
  /** Least recently used first. */
  readonly #pages = new Map<string, Buffer>();

  constructor(maxBytes: number) {
    this.#maxPages = Math.ceil(maxBytes / PAGE_BYTES);
  }

  async get(fileNumber: number, position: number, load: () => Promise<Buffer>): Promise<Buffer> {
    const key = `${fileNumber}:${position}`;
    const page = this.#pages.get(key) ?? (await load());
    this.#pages.delete(key);
    this.#pages.set(key, page);
    if (this.#pages.size > this.#maxPages) {
      const [oldest = key] = this.#pages.keys();
      this.#pages.delete(oldest);
    }
    return page;
  }

  /** Drops the pages of a file that is gone. */
  forget(fileNumber: number): void {
    const prefix = `${fileNumber}:`;
    for (const key of this.#pages.keys()) if (key.startsWith(prefix)) this.#pages.delete(key);
  }
}
