import { connect, type Socket } from 'node:net';

const SILENCE_TIMEOUT_MS = 30_000;
const MIN_READ_BYTES = 64 * 1024;

/** Handles the whole frames at the start of `bytes` and returns their total length. The bytes are reused afterwards. */
export type Parser = (bytes: Buffer) => number;

/** A socket that reads into one buffer for life, so that receiving costs the client no allocation. */
export class RawConnection {
  /** Rejects when the socket fails, ends or falls silent, or when the parser throws. It never resolves. */
  readonly failed: Promise<never>;
  readonly #socket: Socket;
  readonly #buffer: Buffer;
  readonly #parse: Parser;
  #start = 0;
  #end = 0;

  constructor(endpoint: string, maxFrameBytes: number, parse: Parser, silenceMs = SILENCE_TIMEOUT_MS) {
    const { hostname, port } = new URL(endpoint.includes('://') ? endpoint : `tcp://${endpoint}`);
    this.#buffer = Buffer.allocUnsafe(maxFrameBytes + MIN_READ_BYTES);
    this.#parse = parse;
    this.#socket = connect({
      host: hostname,
      port: Number(port),
      noDelay: true,
      timeout: silenceMs,
      onread: { buffer: () => this.#buffer.subarray(this.#end), callback: (length) => this.#receive(length) },
    });
    this.failed = new Promise((_, reject) => {
      this.#socket.on('error', reject);
      this.#socket.on('close', () => reject(new Error('The broker closed the connection')));
      this.#socket.on('timeout', () => reject(new Error(`The broker was silent for ${silenceMs} ms`)));
    });
    // The end of a connection matters only to those who are waiting on it.
    this.failed.catch(() => {});
  }

  write(bytes: Buffer): void {
    this.#socket.write(bytes);
  }

  destroy(): void {
    this.#socket.destroy();
  }

  #receive(length: number): boolean {
    this.#end += length;
    // Whatever one read provokes leaves in one system call.
    this.#socket.cork();
    try {
      this.#start += this.#parse(this.#buffer.subarray(this.#start, this.#end));
      if (this.#start === this.#end || this.#room() < MIN_READ_BYTES) this.#moveRestToFront();
    } catch (error) {
      this.#socket.destroy(error instanceof Error ? error : new Error(String(error)));
    }
    this.#socket.uncork();
    return true;
  }

  #room(): number {
    return this.#buffer.length - this.#end;
  }

  #moveRestToFront(): void {
    this.#end = this.#buffer.copy(this.#buffer, 0, this.#start, this.#end);
    this.#start = 0;
    if (this.#room() < MIN_READ_BYTES) throw new Error('The broker sent a frame larger than was asked for');
  }
}
