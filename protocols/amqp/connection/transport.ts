import type { Duplex } from 'node:stream';
import type { Timer } from '../../../storage/clock.ts';
import type { BrokerView } from '../../handler.ts';
import { AmqpError } from '../wire/errors.ts';
import { FrameReader, type FrameSink } from '../wire/frame-reader.ts';
import { PROTOCOL_HEADER } from '../wire/frames.ts';
import type { MessageFrames } from '../wire/message-frames.ts';
import { startHeartbeats } from './heartbeats.ts';
import { InputGate } from './input-gate.ts';
import { Output } from './output.ts';
import type { Server } from './session.ts';

export interface TransportListener extends Required<FrameSink> {
  /** `connection.open` waits for its answer. Until then amqplib sends no heartbeat, and takes one for an error. */
  readonly isAwaitingHost: boolean;
  /** The client has said which protocol it speaks. */
  onProtocolHeader(isSupported: boolean): void;
  /** The input can no longer be cut into frames, or be held, and the rest of it is discarded. */
  onUnreadable(error: unknown): void;
  onSilence(): void;
  /** The reason is undefined once the connection is no longer blocked. */
  onBlocked(reason: string | undefined): void;
  /** Every whole frame that was read has been handed over. */
  onSocketClosed(): void;
}

/** Turns a socket into frames and back, pausing it whenever the broker must not take in more. */
export class Transport implements FrameSink {
  readonly output: Output;
  readonly gate: InputGate;
  receivedBytes = 0;
  readonly #socket: Duplex;
  readonly #broker: BrokerView;
  readonly #listener: TransportListener;
  readonly #reader = new FrameReader();
  /** The part of the protocol header that has arrived, until it is whole. */
  #greeting: Buffer | undefined = Buffer.alloc(0);
  #heartbeats: Timer | undefined;
  #hasReceived = false;
  #isDiscarding = false;
  #isClosed = false;
  #isDetached = false;

  constructor(socket: Duplex, { broker, maxBodyBytes }: Server, listener: TransportListener) {
    this.#socket = socket;
    this.#broker = broker;
    this.#listener = listener;
    this.output = new Output(socket, () => this.readSoon(), maxBodyBytes);
    const arrival = broker.arrivals.track((reason) => listener.onUnreadable(new AmqpError('RESOURCE_ERROR', reason)));
    this.gate = new InputGate(broker.backpressure, broker.alarms, arrival, {
      onOpened: () => this.readSoon(),
      onBlocked: (reason) => listener.onBlocked(reason),
    });
    socket.on('data', this.#onData);
    socket.once('close', this.#onClose);
  }

  get sentBytes(): number {
    return this.output.sentBytes;
  }

  get wantsFrames(): boolean {
    if (this.#isDiscarding || !this.#listener.wantsFrames) return false;
    // What a client sent before it left still counts, and is at most one chunk.
    return this.#isClosed || (this.gate.isOpen && !this.output.isOverflowing);
  }

  onFrame(type: number, channel: number, buffer: Buffer, start: number, end: number): void {
    this.#listener.onFrame(type, channel, buffer, start, end);
  }

  onMessage(frames: MessageFrames): boolean {
    return this.#listener.onMessage(frames);
  }

  skipProtocolHeader(): void {
    this.#greeting = undefined;
  }

  /** Between two frames: leaves the socket, paused, to someone else. Returns what was read beyond the last frame. */
  detach(): Buffer {
    this.#isDetached = true;
    this.#heartbeats?.cancel();
    this.gate.dispose();
    this.output.flush();
    this.#socket.off('data', this.#onData).off('close', this.#onClose).pause();
    return this.#reader.unread;
  }

  tune(maxFrameBytes: number, heartbeatSeconds: number): void {
    this.#reader.maxPayloadBytes = maxFrameBytes;
    this.output.setMaxFrameBytes(maxFrameBytes);
    if (heartbeatSeconds === 0) return;
    this.#heartbeats = startHeartbeats(this.#broker.livenessClock, heartbeatSeconds, {
      keepAlive: () => this.#keepAlive(),
      seemsAlive: () => this.#seemsAlive(),
      onSilence: () => this.#listener.onSilence(),
    });
  }

  /** Goes on reading if that is allowed again. On a later turn, so that no handler is entered from within another. */
  readSoon(): void {
    if (this.#socket.isPaused()) setImmediate(() => this.#read());
  }

  /** Sends what is pending and then the end of the stream. Input is read and dropped, lest a reset overtake that. */
  end(): void {
    this.#heartbeats?.cancel();
    this.discardInput();
    this.output.end();
  }

  discardInput(): void {
    this.#isDiscarding = true;
    this.#socket.resume();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  readonly #onData = (chunk: Buffer): void => {
    this.#hasReceived = true;
    this.receivedBytes += chunk.length;
    if (this.#isDiscarding) return;
    if (this.#greeting) this.#readGreeting(Buffer.concat([this.#greeting, chunk]));
    else this.#reader.push(chunk);
    this.#read();
  };

  #readGreeting(received: Buffer): void {
    this.#greeting = received;
    if (received.length < PROTOCOL_HEADER.length) return;
    this.#greeting = undefined;
    const isSupported = PROTOCOL_HEADER.equals(received.subarray(0, PROTOCOL_HEADER.length));
    if (isSupported) this.#reader.push(received.subarray(PROTOCOL_HEADER.length));
    else this.#socket.write(PROTOCOL_HEADER);
    this.#listener.onProtocolHeader(isSupported);
  }

  #read(): void {
    if (this.#isDetached) return;
    try {
      this.#reader.read(this);
    } catch (error) {
      this.discardInput();
      this.#listener.onUnreadable(error);
    }
    if (this.#isDiscarding || this.wantsFrames) this.#socket.resume();
    else this.#socket.pause();
  }

  #keepAlive(): void {
    if (!this.output.hasSent && !this.output.isCongested && !this.#listener.isAwaitingHost) {
      this.output.frames().heartbeat();
      this.output.flush();
    }
    this.output.hasSent = false;
  }

  /** A paused client cannot be heard and is forgiven, unless it has stopped reading too: that pause might never end. */
  #seemsAlive(): boolean {
    const isReading = this.output.hasWritten || !this.output.isCongested;
    const seemsAlive = this.#hasReceived || this.#listener.isAwaitingHost || (this.#socket.isPaused() && isReading);
    this.#hasReceived = false;
    this.output.hasWritten = false;
    return seemsAlive;
  }

  readonly #onClose = (): void => {
    this.#isClosed = true;
    this.#read();
    this.#isDiscarding = true;
    this.#heartbeats?.cancel();
    this.gate.dispose();
    this.#listener.onSocketClosed();
  };
}
