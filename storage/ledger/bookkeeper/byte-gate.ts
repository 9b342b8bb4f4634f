/** Lets tasks run side by side up to a sum of bytes, in call order. One that is larger than that runs alone. */
export class ByteGate {
  readonly #maxBytes: number;
  readonly #waiting: { readonly bytes: number; readonly admit: () => void }[] = [];
  #usedBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  async run<T>(bytes: number, task: () => Promise<T>): Promise<T> {
    await new Promise<void>((admit) => {
      this.#waiting.push({ bytes, admit });
      this.#admitWhatFits();
    });
    try {
      return await task();
    } finally {
      this.#usedBytes -= bytes;
      this.#admitWhatFits();
    }
  }

  #admitWhatFits(): void {
    for (let [next] = this.#waiting; next; [next] = this.#waiting) {
      if (this.#usedBytes > 0 && this.#usedBytes + next.bytes > this.#maxBytes) return;
      this.#usedBytes += next.bytes;
      this.#waiting.shift();
      next.admit();
    }
  }
}
