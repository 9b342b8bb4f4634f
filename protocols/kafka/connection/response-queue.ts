import type { Duplex } from 'node:stream';
import { totalBytes } from '../wire/writer.ts';

/** Up to this size, joining a turn's responses costs less than a vectored write of them. */
const MAX_JOINED_BYTES = 16 * 1024;

/** A request's place in line. */
export interface ResponseSlot {
  chunks: readonly Buffer[] | undefined;
  onSent: (() => void) | undefined;
}

/** Sends responses in the order in which their slots were reserved, in one write per turn. */
export class ResponseQueue {
  readonly #socket: Duplex;
  readonly #onWritten: () => void;
  readonly #slots: ResponseSlot[] = [];
  #ready: Buffer[] = [];
  #readyBytes = 0;
  readonly #readyListeners: (() => void)[] = [];

  constructor(socket: Duplex, onWritten: () => void) {
    this.#socket = socket;
    this.#onWritten = onWritten;
  }

  /** Requests whose response is not yet on its way. */
  get length(): number {
    return this.#slots.length;
  }

  /** Bytes that the operating system has yet to take. */
  get unsentBytes(): number {
    return this.#readyBytes + this.#socket.writableLength;
  }

  reserve(): ResponseSlot {
    const slot = { chunks: undefined, onSent: undefined };
    this.#slots.push(slot);
    return slot;
  }

  /** An empty list gives up the slot. One that is never filled holds back all later responses. */
  fill(slot: ResponseSlot, chunks: readonly Buffer[]): void {
    slot.chunks = chunks;
    const wasEmpty = this.#ready.length === 0;
    for (let first = this.#slots[0]; first?.chunks; first = this.#slots[0]) {
      this.#slots.shift();
      for (const chunk of first.chunks) this.#ready.push(chunk);
      this.#readyBytes += totalBytes(first.chunks);
      if (first.onSent) this.#readyListeners.push(first.onSent);
    }
    // From a promise callback, a tick runs after all the others: so after every append that one commit has settled.
    if (wasEmpty && this.#ready.length > 0) process.nextTick(this.#flushAndReport);
  }

  flush(): void {
    const chunks = this.#ready;
    const sizeBytes = this.#readyBytes;
    this.#ready = [];
    this.#readyBytes = 0;
    if (chunks.length === 0 || !this.#socket.writable) return;
    const listeners = this.#readyListeners.splice(0);
    const onSent = (error?: Error | null): void => {
      if (!error) for (const listener of listeners) listener();
    };
    if (sizeBytes <= MAX_JOINED_BYTES) {
      this.#socket.write(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks, sizeBytes), onSent);
      return;
    }
    const last = chunks.pop();
    this.#socket.cork();
    for (const chunk of chunks) this.#socket.write(chunk);
    this.#socket.write(last, onSent);
    this.#socket.uncork();
  }

  readonly #flushAndReport = (): void => {
    this.flush();
    this.#onWritten();
  };
}
