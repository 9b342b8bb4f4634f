import { PAGE_BYTES } from './file-index.ts';

interface CachedPage {
  readonly fileNumber: number;
  readonly position: number;
  /** Undefined while it is being read. */
  rows: Buffer | undefined;
  readonly loading: Promise<Buffer>;
  wasUsed: boolean;
}

/** The index pages in recent use. File numbers are never reused, so a page cannot go stale. */
export class PageCache {
  readonly #maxPages: number;
  /** By file number, and then by position. */
  readonly #files = new Map<number, Map<number, CachedPage>>();
  /** Oldest first. A use only marks a page, since moving it each time costs more than the search that it serves. */
  readonly #queue = new Set<CachedPage>();

  constructor(maxBytes: number) {
    this.#maxPages = Math.ceil(maxBytes / PAGE_BYTES);
  }

  /** The page, or the one read of it that all who ask meanwhile share. Undefined if it has to be loaded. */
  find(fileNumber: number, position: number): Buffer | Promise<Buffer> | undefined {
    const page = this.#files.get(fileNumber)?.get(position);
    if (!page) return undefined;
    page.wasUsed = true;
    return page.rows ?? page.loading;
  }

  /** For a page that `find` lacks. One that fails to load is not kept. */
  add(fileNumber: number, position: number, loading: Promise<Buffer>): Promise<Buffer> {
    const page: CachedPage = { fileNumber, position, rows: undefined, loading, wasUsed: false };
    this.#makeRoom();
    this.#files.set(fileNumber, (this.#files.get(fileNumber) ?? new Map()).set(position, page));
    this.#queue.add(page);
    loading.then(
      (rows) => {
        page.rows = rows;
      },
      () => this.#drop(page),
    );
    return loading;
  }

  /** Drops the pages of a file that is gone. */
  forget(fileNumber: number): void {
    for (const page of this.#files.get(fileNumber)?.values() ?? []) this.#drop(page);
  }

  /** A page that was used goes to the back of the queue, once. */
  #makeRoom(): void {
    for (const page of this.#queue) {
      if (this.#queue.size < this.#maxPages) return;
      if (page.wasUsed) {
        page.wasUsed = false;
        this.#queue.delete(page);
        this.#queue.add(page);
      } else this.#drop(page);
    }
  }

  #drop(page: CachedPage): void {
    if (!this.#queue.delete(page)) return;
    const pages = this.#files.get(page.fileNumber);
    if (pages?.delete(page.position) && pages.size === 0) this.#files.delete(page.fileNumber);
  }
}
