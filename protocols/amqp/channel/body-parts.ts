/** A part at least this large, and at least half of the memory that it lies in, is worth keeping as a view. */
const MIN_VIEW_BYTES = 4096;

/**
 * Gathers a body that comes in several frames. However it is cut, it takes at most twice its size and one chunk of the
 * socket: a view would keep a whole chunk for each small part, so the first of those turns the body into one copy.
 */
export class BodyParts {
  readonly #totalBytes: number;
  #views: Buffer[] = [];
  #copy: Buffer | undefined;
  #receivedBytes = 0;

  constructor(totalBytes: number) {
    this.#totalBytes = totalBytes;
  }

  get body(): Buffer | Buffer[] {
    return this.#copy ?? this.#views;
  }

  add(part: Buffer): void {
    const position = this.#receivedBytes;
    this.#receivedBytes += part.length;
    const isLast = this.#receivedBytes === this.#totalBytes;
    if (!this.#copy && (isLast || part.length >= Math.max(MIN_VIEW_BYTES, part.buffer.byteLength / 2))) {
      this.#views.push(part);
      return;
    }
    this.#copy ??= this.#startCopy();
    this.#copy.set(part, position);
  }

  #startCopy(): Buffer {
    const copy = Buffer.allocUnsafe(this.#totalBytes);
    let position = 0;
    for (const view of this.#views) position += view.copy(copy, position);
    this.#views = [];
    return copy;
  }
}
