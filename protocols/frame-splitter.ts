const FRAME_SIZE_BYTES = 4;
/** Each chunk costs an object however small it is, so a frame that trickles in is gathered into pages. */
const SMALL_CHUNK_BYTES = 1024;
const MAX_LOOSE_SMALL_CHUNKS = 256;

/**
 * Cuts a byte stream into size-prefixed frames. Nothing is allocated for a frame until all of it has arrived. A frame
 * that lies within one chunk is a view of it; any other is copied once.
 */
export class FrameSplitter {
  readonly #maxFrameBytes: number;
  readonly #BadFrame: new (
    message: string,
  ) => Error;
  readonly #chunks: Buffer[] = [];
  /** How much of the first chunk has been handed out. */
  #position = 0;
  #bufferedBytes = 0;
  #smallChunksInARow = 0;
  /** The size of the frame being received, once its prefix has been read. */
  #frameBytes: number | undefined;

  constructor(maxFrameBytes: number, BadFrame: new (message: string) => Error) {
    this.#BadFrame = BadFrame;
    this.#maxFrameBytes = maxFrameBytes;
  }

  get bufferedBytes(): number {
    return this.#bufferedBytes;
  }

  /** Whether bytes have arrived that `next` has not returned. */
  get hasLeftovers(): boolean {
    return this.#bufferedBytes > 0 || this.#frameBytes !== undefined;
  }

  push(chunk: Buffer): void {
    const isSmall = chunk.length < SMALL_CHUNK_BYTES && this.#chunks.length > 0;
    this.#smallChunksInARow = isSmall ? Math.min(this.#smallChunksInARow + 1, this.#chunks.length) : 0;
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    if (this.#smallChunksInARow < MAX_LOOSE_SMALL_CHUNKS) return;
    this.#chunks.push(Buffer.concat(this.#chunks.splice(-this.#smallChunksInARow)));
    this.#smallChunksInARow = 0;
  }

  /** The next whole frame without its prefix. A size out of bounds is a `BadFrame`. */
  next(): Buffer | undefined {
    if (this.#frameBytes === undefined) {
      if (this.#bufferedBytes < FRAME_SIZE_BYTES) return undefined;
      const size = this.#take(FRAME_SIZE_BYTES).readInt32BE(0);
      if (size <= 0 || size > this.#maxFrameBytes) {
        throw new this.#BadFrame(`a frame's size is ${size} bytes, outside 1 to ${this.#maxFrameBytes}`);
      }
      this.#frameBytes = size;
    }
    if (this.#bufferedBytes < this.#frameBytes) return undefined;
    const frame = this.#take(this.#frameBytes);
    this.#frameBytes = undefined;
    return frame;
  }

  #take(length: number): Buffer {
    this.#bufferedBytes -= length;
    const first = this.#chunks[0];
    if (!first || first.length - this.#position < length) return this.#gather(length);
    const view = first.subarray(this.#position, this.#position + length);
    this.#position += length;
    if (this.#position === first.length) {
      this.#chunks.shift();
      this.#position = 0;
    }
    return view;
  }

  #gather(length: number): Buffer {
    const whole = Buffer.allocUnsafe(length);
    let filled = 0;
    let spentChunks = 0;
    for (const chunk of this.#chunks) {
      const copied = chunk.copy(whole, filled, this.#position);
      filled += copied;
      this.#position += copied;
      if (this.#position < chunk.length) break;
      this.#position = 0;
      spentChunks++;
      if (filled === length) break;
    }
    this.#chunks.splice(0, spentChunks);
    return whole;
  }
}
