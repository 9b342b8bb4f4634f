import type { Duplex } from 'node:stream';
import { MAX_OUTPUT_BYTES } from '../limits.ts';
import { FrameReader, type FrameSink } from '../wire/frame-reader.ts';
import { FRAME_HEAD_BYTES, METHOD_FRAME } from '../wire/frames.ts';
import { methodNumber } from '../wire/methods.ts';

const LAST_METHODS = [methodNumber('connection.close'), methodNumber('connection.close-ok')];

/**
 * Passes a broker's output on in whole frames, so that a frame of our own can follow at any moment. It reads only their
 * heads, and copies only one that spans chunks.
 */
export class WholeFrames implements FrameSink {
  readonly wantsFrames = true;
  /** Whether a `connection.close` or its answer has passed. */
  hasClosed = false;
  readonly #socket: Duplex;
  readonly #reader = new FrameReader();
  /** Neighbouring frames that are yet to be written. */
  #run: Buffer | undefined;
  #runStart = 0;
  #runEnd = 0;

  constructor(socket: Duplex) {
    this.#socket = socket;
    // A content header cannot be split, so it may be above the negotiated size.
    this.#reader.maxPayloadBytes = MAX_OUTPUT_BYTES;
  }

  /** Throws if the bytes are not frames. */
  pass(chunk: Buffer): void {
    this.#reader.push(chunk);
    this.#socket.cork();
    try {
      this.#reader.read(this);
    } finally {
      this.#writeRun();
      this.#socket.uncork();
    }
  }

  onFrame(type: number, channel: number, buffer: Buffer, start: number, end: number): void {
    if (buffer !== this.#run) {
      this.#writeRun();
      this.#run = buffer;
      this.#runStart = start - FRAME_HEAD_BYTES;
    }
    this.#runEnd = end + 1;
    if (channel === 0 && type === METHOD_FRAME) this.hasClosed ||= LAST_METHODS.includes(buffer.readUInt32BE(start));
  }

  #writeRun(): void {
    if (this.#run) this.#socket.write(this.#run.subarray(this.#runStart, this.#runEnd));
    this.#run = undefined;
  }
}
