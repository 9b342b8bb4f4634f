const MIN_SLAB_BYTES = 256 * 1024;
const MAX_SLAB_BYTES = 2 * 1024 * 1024;
const MAX_SPARE_BYTES = 16 * 1024 * 1024;

/** One for the process: the latest slab to come back goes out first, while it is still in the processor's cache. */
const spareSlabs: Buffer[] = [];
let spareBytes = 0;

function takeSlab(minBytes: number): Buffer {
  const slabBytes = Math.max(MIN_SLAB_BYTES, 2 ** Math.ceil(Math.log2(minBytes)));
  const index = spareSlabs.findLastIndex((slab) => slab.length === slabBytes);
  if (index < 0) return Buffer.allocUnsafeSlow(slabBytes);
  spareBytes -= slabBytes;
  return spareSlabs.splice(index, 1)[0] as Buffer;
}

/**
 * Memory for a read whose result is needed only until a known moment, such as its being sent. V8 collects the whole heap
 * after every few dozen megabytes of fresh buffers, which would cost a fast reader more than the reading does.
 * A loan that is never given back is ordinary garbage.
 */
export class BufferLoan {
  readonly #slabs: Buffer[] = [];
  #usedBytes = 0;
  #heldBytes = 0;

  /** The memory that it keeps from other use, which is more than was taken. */
  get heldBytes(): number {
    return this.#heldBytes;
  }

  /** Holds whatever an earlier borrower left, so it must be overwritten before it is shown to anyone. */
  take(bytes: number): Buffer {
    if (bytes > MAX_SLAB_BYTES) {
      this.#heldBytes += bytes;
      return Buffer.allocUnsafeSlow(bytes);
    }
    let slab = this.#slabs.at(-1);
    if (!slab || slab.length - this.#usedBytes < bytes) {
      slab = takeSlab(bytes);
      this.#slabs.push(slab);
      this.#heldBytes += slab.length;
      this.#usedBytes = 0;
    }
    this.#usedBytes += bytes;
    return slab.subarray(this.#usedBytes - bytes, this.#usedBytes);
  }

  /** Nothing that was taken may be used after this. */
  giveBack(): void {
    this.#heldBytes = 0;
    for (const slab of this.#slabs.splice(0)) {
      spareSlabs.push(slab);
      spareBytes += slab.length;
    }
    while (spareBytes > MAX_SPARE_BYTES) spareBytes -= (spareSlabs.shift() as Buffer).length;
  }
}
