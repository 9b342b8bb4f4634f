const INITIAL_BYTES = 128;

/** Builds a method or a table in a buffer that grows. */
export class Writer {
  #buffer = Buffer.allocUnsafe(INITIAL_BYTES);
  #length = 0;

  /** Adds `bytes` bytes, which `fill` must write. */
  put(bytes: number, fill: (buffer: Buffer, position: number) => void): void {
    if (this.#length + bytes > this.#buffer.length) {
      this.#buffer = Buffer.concat([this.#buffer], 2 * (this.#length + bytes));
    }
    fill(this.#buffer, this.#length);
    this.#length += bytes;
  }

  uint8(value: number): void {
    this.put(1, (buffer, position) => buffer.writeUInt8(value, position));
  }

  uint16(value: number): void {
    this.put(2, (buffer, position) => buffer.writeUInt16BE(value, position));
  }

  uint32(value: number): void {
    this.put(4, (buffer, position) => buffer.writeUInt32BE(value, position));
  }

  uint64(value: number): void {
    this.uint32(Math.floor(value / 2 ** 32));
    this.uint32(value >>> 0);
  }

  bytes(value: Buffer): void {
    this.put(value.length, (buffer, position) => buffer.set(value, position));
  }

  shortString(text: string): void {
    const bytes = Buffer.byteLength(text);
    this.uint8(bytes);
    this.put(bytes, (buffer, position) => buffer.write(text, position));
  }

  longString(value: Buffer): void {
    this.uint32(value.length);
    this.bytes(value);
  }

  /** Puts a 32-bit length before whatever `write` adds. */
  section(write: () => void): void {
    this.uint32(0);
    const start = this.#length;
    write();
    this.#buffer.writeUInt32BE(this.#length - start, start - 4);
  }

  finish(): Buffer {
    return this.#buffer.subarray(0, this.#length);
  }
}
