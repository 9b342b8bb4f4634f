import { ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
import type { InputGate } from '../connection/input-gate.ts';
import { MAX_INCOMPLETE_BODY_BYTES } from '../limits.ts';
import { AmqpError, malformed, preconditionFailed } from '../wire/errors.ts';
import { BASIC_CLASS, BODY_FRAME, CONTENT_HEAD_BYTES, HEADER_FRAME, METHOD_FRAME } from '../wire/frames.ts';
import type { MessageFrames } from '../wire/message-frames.ts';
import { decodeMethod } from '../wire/method-codec.ts';
import { methodNumber } from '../wire/methods.ts';
import { checkProperties } from '../wire/properties.ts';
import { PUBLISH_HEAD_BYTES, PUBLISH_TAIL_BYTES, PublishDecoder, type PublishMethod } from '../wire/publish-method.ts';
import { readUint64 } from '../wire/reader.ts';
import { BodyParts } from './body-parts.ts';
import { type Command, Publish } from './command.ts';

const PUBLISH = methodNumber('basic.publish');

/** Shared by all channels, so that what it remembers has one bound. */
const publishDecoder = new PublishDecoder();

function unexpected(detail: string): AmqpError {
  return new AmqpError('UNEXPECTED_FRAME', detail);
}

/** The frames of a chunk come one after another and share an area. This keeps one chunk for the whole process. */
let lastArea = new ByteArea(Buffer.alloc(0));

function areaOf(buffer: Buffer): ByteArea {
  if (lastArea.bytes !== buffer) lastArea = new ByteArea(buffer);
  return lastArea;
}

/** Joins one channel's frames into commands. What it throws ends the connection. */
export class CommandAssembler {
  readonly #gate: InputGate;
  readonly #maxBodyBytes: number;
  /** Both are set while a content header is awaited. */
  #method: PublishMethod | undefined;
  #address: ByteSpan | undefined;
  /** Set while a body is awaited. */
  #publish: Publish | undefined;
  #missingBytes = 0;
  #parts: BodyParts | undefined;
  #isSkippingContent = false;

  constructor(gate: InputGate, maxBodyBytes: number) {
    this.#gate = gate;
    this.#maxBodyBytes = maxBodyBytes;
  }

  get isInMessage(): boolean {
    return this.#method !== undefined || this.#publish !== undefined;
  }

  /** Frees the body that was arriving. No frame may follow. */
  abandon(): void {
    this.#parts = undefined;
  }

  /** Returns the command that this frame completes, if any. */
  onFrame(type: number, buffer: Buffer, start: number, end: number): Command | undefined {
    if (this.#publish) {
      if (type !== BODY_FRAME) throw unexpected('expected content body, got non content body frame instead');
      return this.#onBody(this.#publish, buffer, start, end);
    }
    if (this.#method && this.#address) {
      if (type === HEADER_FRAME) return this.#onHeader(this.#method, this.#address, areaOf(buffer), start, end);
      throw unexpected('expected content header for class 60, got non content header frame instead');
    }
    if (type === METHOD_FRAME) return this.#onMethod(areaOf(buffer), start, end);
    if (this.#isSkippingContent) return undefined;
    throw unexpected('expected method frame, got non method frame instead');
  }

  /** A whole, valid publish. Anything else is left as it is, for `onFrame` to take or refuse. */
  onMessage(frames: MessageFrames): Publish | undefined {
    const gate = this.#gate;
    if (this.isInMessage || this.#isSkippingContent || !gate.admitsPublish) return undefined;
    const { area, methodStart, methodEnd, headerStart, headerEnd, bodyStart, bodyEnd } = frames;
    const { words } = area;
    const propertiesStart = headerStart + CONTENT_HEAD_BYTES;
    const bodyBytes = bodyEnd - bodyStart;
    if (methodEnd - methodStart < 4 || words.getUint32(methodStart) !== PUBLISH) return undefined;
    if (propertiesStart > headerEnd || words.getUint16(headerStart) !== BASIC_CLASS) return undefined;
    if (words.getInt32(headerStart + 4) !== 0 || words.getInt32(headerStart + 8) !== bodyBytes) return undefined;
    if (bodyBytes > this.#maxBodyBytes) return undefined;
    if (bodyBytes === 0 || gate.incompleteBodyBytes + bodyBytes > MAX_INCOMPLETE_BODY_BYTES) return undefined;
    try {
      const publish = new Publish(
        publishDecoder.decode(area, methodStart, methodEnd),
        checkProperties(area.bytes, propertiesStart, headerEnd),
        new ByteSpan(area, methodStart + PUBLISH_HEAD_BYTES, methodEnd - PUBLISH_TAIL_BYTES),
        new ByteSpan(area, propertiesStart, headerEnd),
        bodyBytes,
      );
      publish.body = new ByteSpan(area, bodyStart, bodyEnd);
      return publish;
    } catch {
      // The error has to name the frame at fault.
      return undefined;
    }
  }

  #onMethod(area: ByteArea, start: number, end: number): Command | undefined {
    this.#isSkippingContent = false;
    if (end - start < 4 || area.words.getUint32(start) !== PUBLISH) return decodeMethod(area.bytes, start, end);
    this.#method = publishDecoder.decode(area, start, end);
    this.#address = new ByteSpan(area, start + PUBLISH_HEAD_BYTES, end - PUBLISH_TAIL_BYTES);
    this.#gate.onPublishStarted();
    return undefined;
  }

  #onHeader(method: PublishMethod, address: ByteSpan, area: ByteArea, start: number, end: number): Command | undefined {
    if (end - start < CONTENT_HEAD_BYTES) throw malformed('the content header is too short');
    const classId = area.words.getUint16(start);
    if (classId !== BASIC_CLASS)
      throw unexpected(`expected content header for class 60, got one for class ${classId} instead`);
    this.#method = undefined;
    this.#address = undefined;
    const bodyBytes = readUint64(area.bytes, start + 4);
    if (bodyBytes > this.#maxBodyBytes) {
      // The client may or may not go on to send the body.
      this.#isSkippingContent = true;
      const error = preconditionFailed(
        `message size ${bodyBytes} is larger than configured max size ${this.#maxBodyBytes}`,
      );
      return { name: 'refused publish', error };
    }
    const summary = checkProperties(area.bytes, start + CONTENT_HEAD_BYTES, end);
    const properties = new ByteSpan(area, start + CONTENT_HEAD_BYTES, end);
    // An address must not keep an earlier chunk in memory by itself.
    const keptAddress = address.area === area ? address : ByteSpan.of(Buffer.from(address.view()));
    const publish = new Publish(method, summary, keptAddress, properties, bodyBytes);
    if (bodyBytes === 0) return publish;
    this.#publish = publish;
    this.#missingBytes = bodyBytes;
    this.#gate.incompleteBodyBytes += bodyBytes;
    if (this.#gate.incompleteBodyBytes > MAX_INCOMPLETE_BODY_BYTES) {
      throw new AmqpError(
        'RESOURCE_ERROR',
        `unfinished messages on this connection exceed ${MAX_INCOMPLETE_BODY_BYTES} bytes`,
      );
    }
    return undefined;
  }

  #onBody(publish: Publish, buffer: Buffer, start: number, end: number): Command | undefined {
    const partBytes = end - start;
    if (partBytes > this.#missingBytes) throw malformed('the body is longer than its content header says');
    if (partBytes === 0) return undefined;
    this.#missingBytes -= partBytes;
    if (partBytes < publish.bodyBytes) {
      this.#parts ??= new BodyParts(publish.bodyBytes);
      this.#parts.add(buffer.subarray(start, end));
      this.#gate.noteArrived(this.#missingBytes > 0 ? partBytes : partBytes - publish.bodyBytes);
    }
    if (this.#missingBytes > 0) return undefined;
    publish.body = this.#parts ? [this.#parts.body].flat() : new ByteSpan(areaOf(buffer), start, end);
    this.#publish = undefined;
    this.#parts = undefined;
    this.#gate.incompleteBodyBytes -= publish.bodyBytes;
    return publish;
  }
}
