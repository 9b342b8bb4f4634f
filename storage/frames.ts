const LENGTH_BYTES = 4;

/** Cuts a stream into its length-prefixed frames, joining the chunks of each just once. */
export class Frames {
  readonly #maxBytes: number;
  #chunks: Buffer[] = [];
  #heldBytes = 0;
  #neededBytes = LENGTH_BYTES;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  *push(chunk: Buffer): Generator<Buffer> {
    this.#chunks.push(chunk);
    this.#heldBytes += chunk.length;
    if (this.#heldBytes < this.#neededBytes) return;
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      const length = rest.length < LENGTH_BYTES ? 0 : rest.readUInt32BE();
      if (length > this.#maxBytes) {
        throw new RangeError(`a frame of ${length} bytes is over the limit of ${this.#maxBytes}`);
      }
      this.#neededBytes = LENGTH_BYTES + length;
      if (rest.length < this.#neededBytes) break;
      yield rest.subarray(LENGTH_BYTES, this.#neededBytes);
      rest = rest.subarray(this.#neededBytes);
    }
    this.#chunks = rest.length === 0 ? [] : [rest];
    this.#heldBytes = rest.length;
  }
}
