/**
 * Memory that is used again. V8 collects the whole heap after every few dozen megabytes of fresh buffers that outlive a
 * moment, which costs a fast producer or consumer more than moving its bytes does.
 */

export const MIN_SLAB_BYTES = 8 * 1024;
export const MAX_SLAB_BYTES = 2 * 1024 * 1024;
/** A slab is at most an eighth larger than was asked for. */
const SIZES_PER_DOUBLING = 8;
const MAX_SPARE_BYTES = 16 * 1024 * 1024;
/** Bounds the search for one of the right size. */
const MAX_SPARE_SLABS = 512;

/** One for the process: the latest slab to come back goes out first, while it is still in the processor's cache. */
const spares: Slab[] = [];
let spareBytes = 0;
const slabsByMemory = new WeakMap<ArrayBufferLike, Slab>();

function keepAsSpare(slab: Slab): void {
  spares.push(slab);
  spareBytes += slab.bytes.length;
  while (spareBytes > MAX_SPARE_BYTES || spares.length > MAX_SPARE_SLABS) {
    spareBytes -= (spares.shift() as Slab).bytes.length;
  }
}

/**
 * A buffer that goes back into use when its last holder releases it. A hold that is never released is always safe: the
 * slab is then ordinary garbage.
 */
export class Slab {
  readonly bytes: Buffer;
  readonly #onFree: (slab: Slab) => void;
  #holders = 0;

  /** For a pool of another kind. `bytes` is the whole of its memory, and `onFree` follows each last release. */
  constructor(bytes: Buffer, onFree: (slab: Slab) => void) {
    this.bytes = bytes;
    this.#onFree = onFree;
    slabsByMemory.set(this.bytes.buffer, this);
  }

  /** Held once. It has whatever its last user left, so it must be overwritten before it is shown to anyone. */
  static take(minBytes: number): Slab {
    const step = (1 << (31 - Math.clz32(minBytes))) / SIZES_PER_DOUBLING;
    const sizeBytes = Math.max(MIN_SLAB_BYTES, Math.ceil(minBytes / step) * step);
    for (let index = spares.length - 1; index >= 0; index--) {
      const slab = spares[index] as Slab;
      if (slab.bytes.length !== sizeBytes) continue;
      spares.splice(index, 1);
      spareBytes -= sizeBytes;
      return slab.hold();
    }
    return new Slab(Buffer.allocUnsafeSlow(sizeBytes), keepAsSpare).hold();
  }

  /** The slab that a buffer is a view of, if any. */
  static under(view: Buffer): Slab | undefined {
    return slabsByMemory.get(view.buffer);
  }

  /** Only while some other hold lasts, or by the pool that hands it out. */
  hold(): this {
    this.#holders++;
    return this;
  }

  release(): void {
    if (this.#holders <= 0) throw new Error('A slab was released more often than it was held');
    if (--this.#holders === 0) this.#onFree(this);
  }
}
