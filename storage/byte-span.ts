import { Slab } from './slab.ts';

/** Up to here a loop over words copies faster than the engine, which needs a view to copy from. */
const MAX_LOOP_COPY_BYTES = 160;
const WORD_BYTES = 4;

/** A buffer that many small pieces are copied from or to, with what each copy would otherwise ask the engine for. */
export class ByteArea {
  readonly bytes: Buffer;
  readonly words: DataView;
  readonly length: number;
  readonly #memory: ArrayBufferLike;
  readonly #memoryOffset: number;
  #isKept = false;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.length = bytes.length;
    this.#memory = bytes.buffer;
    this.#memoryOffset = bytes.byteOffset;
    this.words = new DataView(this.#memory, this.#memoryOffset, this.length);
  }

  /** Called before a view is handed out. That may be kept for good, so a slab under it is never used again. */
  keep(): void {
    if (this.#isKept) return;
    this.#isKept = true;
    Slab.under(this.bytes)?.hold();
  }

  /** Copies `start..end`, which must lie within this area, to another area. Returns the position after the copy. */
  copyTo(target: ByteArea, position: number, start: number, end: number): number {
    const length = end - start;
    if (length > MAX_LOOP_COPY_BYTES) {
      target.bytes.set(new Uint8Array(this.#memory, this.#memoryOffset + start, length), position);
      return position + length;
    }
    const from = this.words;
    const to = target.words;
    const shift = position - start;
    if (length < WORD_BYTES) {
      for (let at = start; at < end; at++) to.setUint8(at + shift, from.getUint8(at));
    } else {
      // The last word may overlap the one before.
      const last = end - WORD_BYTES;
      for (let at = start; at < last; at += WORD_BYTES) to.setInt32(at + shift, from.getInt32(at, true), true);
      to.setInt32(last + shift, from.getInt32(last, true), true);
    }
    return position + length;
  }

  /** Whether `start..end` holds the same bytes as `other` does from `position` on. */
  matches(other: ByteArea, position: number, start: number, end: number): boolean {
    const length = end - start;
    const own = this.words;
    const theirs = other.words;
    let done = 0;
    for (; done + WORD_BYTES <= length; done += WORD_BYTES)
      if (own.getInt32(start + done, true) !== theirs.getInt32(position + done, true)) return false;
    for (; done < length; done++) if (own.getUint8(start + done) !== theirs.getUint8(position + done)) return false;
    return true;
  }
}

/** Part of an area. It costs a tenth of a `Buffer` view to make, and like one it keeps the whole area in memory. */
export class ByteSpan {
  readonly area: ByteArea;
  readonly start: number;
  readonly length: number;

  constructor(area: ByteArea, start: number, end: number) {
    this.area = area;
    this.start = start;
    this.length = end - start;
  }

  static of(bytes: Buffer): ByteSpan {
    return new ByteSpan(new ByteArea(bytes), 0, bytes.length);
  }

  view(): Buffer {
    this.area.keep();
    return this.area.bytes.subarray(this.start, this.start + this.length);
  }

  /** Returns the position after the copy. */
  copyTo(target: ByteArea, position: number): number {
    return this.area.copyTo(target, position, this.start, this.start + this.length);
  }
}
