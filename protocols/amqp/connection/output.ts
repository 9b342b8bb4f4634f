import type { Duplex } from 'node:stream';
import { DELIVERY_OUTPUT_BYTES, MAX_OUTPUT_BYTES } from '../limits.ts';
import { FrameWriter } from '../wire/frame-writer.ts';
import { encodeMethod } from '../wire/method-codec.ts';
import type { Fields, MethodName } from '../wire/methods.ts';
import { giveBackSlabs } from '../wire/slab-pool.ts';
import { WaitingLine } from './waiting-line.ts';

/** A connection's outgoing frames, which leave in one write for each turn of the event loop. */
export class Output {
  /** Woken when the output has room for deliveries again. */
  readonly waiting = new WaitingLine();
  /** Heartbeats clear this. */
  hasSent = false;
  /** Whether the socket has taken a write. Heartbeats clear this too. */
  hasWritten = false;
  sentBytes = 0;
  readonly #socket: Duplex;
  readonly #maxBytes: number;
  readonly #writer = new FrameWriter();
  readonly #onDrained: () => void;
  #isScheduled = false;
  #wasCongested = false;
  #isMuted = false;

  constructor(socket: Duplex, onDrained: () => void, maxBodyBytes = 0) {
    this.#maxBytes = Math.max(MAX_OUTPUT_BYTES, 2 * maxBodyBytes);
    this.#socket = socket;
    this.#onDrained = onDrained;
  }

  /** Whether deliveries must wait. */
  get isCongested(): boolean {
    const isCongested = this.unsentBytes >= DELIVERY_OUTPUT_BYTES;
    this.#wasCongested ||= isCongested;
    return isCongested;
  }

  /** What deliveries may add before it is congested. */
  get deliveryRoomBytes(): number {
    return DELIVERY_OUTPUT_BYTES - this.unsentBytes;
  }

  /** Whether even replies must wait. */
  get isOverflowing(): boolean {
    return this.isCongested && this.unsentBytes >= this.#maxBytes;
  }

  get unsentBytes(): number {
    return this.#writer.pendingBytes + this.#socket.writableLength;
  }

  setMaxFrameBytes(bytes: number): void {
    this.#writer.maxFrameBytes = bytes;
  }

  /** What is written to the result, before anything is awaited, leaves at the end of this turn. */
  frames(): FrameWriter {
    if (!this.#isScheduled) {
      this.#isScheduled = true;
      setImmediate(this.flush);
    }
    return this.#writer;
  }

  send<Name extends MethodName>(channel: number, name: Name, fields: Fields<Name>): void {
    this.frames().method(channel, encodeMethod(name, fields));
  }

  /** Sends what is pending, and nothing after it. */
  end(): void {
    this.flush();
    this.#socket.end();
  }

  /** Sends what is pending, and drops all that is written later. */
  mute(): void {
    this.flush();
    this.#isMuted = true;
  }

  readonly flush = (): void => {
    this.#isScheduled = false;
    this.sentBytes += this.#writer.pendingBytes;
    const pieces = this.#writer.take();
    const slabs = this.#writer.takePooledSlabs();
    const last = pieces.pop();
    if (!last || this.#isMuted || !this.#socket.writable) return;
    this.hasSent = true;
    this.#socket.cork();
    for (const piece of pieces) this.#socket.write(piece);
    this.#socket.write(last, (error) => {
      // Only a write that succeeded shows that the socket has done with the pieces before it.
      if (!error) giveBackSlabs(slabs);
      this.#onWritten();
    });
    this.#socket.uncork();
  };

  #onWritten(): void {
    this.hasWritten = true;
    if (!this.#wasCongested || this.isCongested) return;
    this.#wasCongested = false;
    this.waiting.wakeAll();
    this.#onDrained();
  }
}
