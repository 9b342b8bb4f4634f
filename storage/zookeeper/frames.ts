const LENGTH_BYTES = 4;
/** Only a list of children can be long: this holds 500,000 names of 128 characters. */
export const MAX_REPLY_BYTES = 64 * 1024 * 1024;

/** Cuts a stream into its length-prefixed frames, joining the chunks of each just once. */
export class Frames {
  #chunks: Buffer[] = [];
  #heldBytes = 0;
  #neededBytes = LENGTH_BYTES;

  *push(chunk: Buffer): Generator<Buffer> {
    this.#chunks.push(chunk);
    this.#heldBytes += chunk.length;
    if (this.#heldBytes < this.#neededBytes) return;
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    for (;;) {
      const length = rest.length < LENGTH_BYTES ? 0 : rest.readUInt32BE();
      if (length > MAX_REPLY_BYTES) {
        throw new RangeError(`a reply of ${length} bytes is over the limit of ${MAX_REPLY_BYTES}`);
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
