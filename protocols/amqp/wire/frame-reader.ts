import { MIN_FRAME_BYTES } from '../limits.ts';
import { malformed } from './errors.ts';
import { FRAME_END, FRAME_HEAD_BYTES, FRAME_OVERHEAD_BYTES } from './frames.ts';
import { MessageFrames } from './message-frames.ts';

const NO_BYTES: Buffer = Buffer.alloc(0);

export interface FrameSink {
  /** Asked before every frame. */
  readonly wantsFrames: boolean;
  /** The payload is `buffer` from `start` to `end`. Those bytes are never reused, so views of them may be kept. */
  onFrame(type: number, channel: number, buffer: Buffer, start: number, end: number): void;
  /**
   * Offers three frames at once, which is how most publishes arrive. The positions are good only during the call. If it
   * returns false it has done nothing, and they come one by one.
   */
  onMessage?(frames: MessageFrames): boolean;
}

/** Cuts a stream into frames. Only a frame that spans chunks is copied. After an error it cannot go on. */
export class FrameReader {
  maxPayloadBytes = MIN_FRAME_BYTES;
  #chunk = NO_BYTES;
  #position = 0;
  /** Of `#chunk`. */
  #message: MessageFrames | undefined;
  /** A frame that spans chunks, or only its head until that is complete and its size has been checked. */
  #partial: Buffer | undefined;
  #partialBytes = 0;

  push(chunk: Buffer): void {
    const isDrained = this.#position === this.#chunk.length;
    this.#chunk = isDrained ? chunk : Buffer.concat([this.#chunk.subarray(this.#position), chunk]);
    this.#message = undefined;
    this.#position = 0;
  }

  /** Between two frames: what has been pushed and not yet read. */
  get unread(): Buffer {
    return this.#chunk.subarray(this.#position);
  }

  /** Hands over whole frames, for as long as the sink wants them. */
  read(sink: FrameSink): void {
    while (this.#position < this.#chunk.length) {
      if (!sink.wantsFrames) return;
      if (this.#partial) this.#continuePartial(this.#partial, sink);
      else if (!this.#readMessage(sink)) this.#readInPlace(sink);
    }
    this.#chunk = NO_BYTES;
    this.#message = undefined;
    this.#position = 0;
  }

  #readMessage(sink: FrameSink): boolean {
    const start = this.#position;
    this.#message ??= new MessageFrames(this.#chunk);
    const message = this.#message;
    if (!message.findAt(start, this.maxPayloadBytes)) return false;
    this.#position = message.bodyEnd + 1;
    if (sink.onMessage?.(message)) return true;
    this.#position = start;
    return false;
  }

  #readInPlace(sink: FrameSink): void {
    const start = this.#position;
    const available = this.#chunk.length - start;
    const bytes = available < FRAME_HEAD_BYTES ? FRAME_HEAD_BYTES : this.#frameBytes(this.#chunk, start);
    if (bytes > available) {
      this.#partial = Buffer.allocUnsafe(bytes);
      this.#partialBytes = 0;
      return;
    }
    this.#position += bytes;
    emit(sink, this.#chunk, start, start + bytes - 1);
  }

  #continuePartial(partial: Buffer, sink: FrameSink): void {
    const copied = this.#chunk.copy(partial, this.#partialBytes, this.#position);
    this.#position += copied;
    this.#partialBytes += copied;
    if (this.#partialBytes < partial.length) return;
    if (partial.length === FRAME_HEAD_BYTES) {
      this.#partial = Buffer.allocUnsafe(this.#frameBytes(partial, 0));
      this.#partial.set(partial);
      return;
    }
    this.#partial = undefined;
    emit(sink, partial, 0, partial.length - 1);
  }

  #frameBytes(buffer: Buffer, start: number): number {
    const payloadBytes = buffer.readUInt32BE(start + 3);
    if (payloadBytes > this.maxPayloadBytes) {
      const limit = this.maxPayloadBytes - FRAME_OVERHEAD_BYTES;
      throw malformed(`type ${buffer[start]}, all octets = <<>>: {frame_too_large,${payloadBytes},${limit}}`);
    }
    return payloadBytes + FRAME_OVERHEAD_BYTES;
  }
}

function emit(sink: FrameSink, buffer: Buffer, start: number, markerPosition: number): void {
  const type = buffer[start] as number;
  const marker = buffer[markerPosition];
  if (marker !== FRAME_END) throw malformed(`type ${type}: {invalid_frame_end_marker,${marker}}`);
  sink.onFrame(type, buffer.readUInt16BE(start + 1), buffer, start + FRAME_HEAD_BYTES, markerPosition);
}
