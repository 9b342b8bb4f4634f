import { MAX_SLAB_BYTES, Slab } from './slab.ts';

/** Few sizes, so that one is likely to be spare. */
const SLAB_STEP_BYTES = 256 * 1024;

const slabBytesFor = (bytes: number): number => Math.max(Math.ceil(bytes / SLAB_STEP_BYTES), 1) * SLAB_STEP_BYTES;

/**
 * Memory for a read whose result is needed only until a known moment, such as its being sent. A loan that is never given
 * back is ordinary garbage.
 */
export class BufferLoan {
  readonly #slabs: Slab[] = [];
  /** What `take` cuts from. */
  #open: Buffer | undefined;
  #usedBytes = 0;
  #heldBytes = 0;

  /** The memory that `take` keeps from other use, which is more than was taken. */
  get heldBytes(): number {
    return this.#heldBytes;
  }

  /** Holds whatever an earlier borrower left, so it must be overwritten before it is shown to anyone. */
  take(bytes: number): Buffer {
    if (bytes > MAX_SLAB_BYTES) {
      this.#heldBytes += bytes;
      return Buffer.allocUnsafeSlow(bytes);
    }
    if (!this.#open || this.#open.length - this.#usedBytes < bytes) {
      const slab = Slab.take(slabBytesFor(bytes));
      this.#slabs.push(slab);
      this.#open = slab.bytes;
      this.#heldBytes += slab.bytes.length;
      this.#usedBytes = 0;
    }
    this.#usedBytes += bytes;
    return this.#open.subarray(this.#usedBytes - bytes, this.#usedBytes);
  }

  /** Keeps someone else's slab as it is until the loan is given back. */
  share(slab: Slab): void {
    if (this.#slabs.at(-1) !== slab) this.#slabs.push(slab.hold());
  }

  /** Nothing that was taken or shared may be used after this. */
  giveBack(): void {
    this.#heldBytes = 0;
    this.#open = undefined;
    for (const slab of this.#slabs.splice(0)) slab.release();
  }
}
