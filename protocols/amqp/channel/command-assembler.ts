import type { InputGate } from '../connection/input-gate.ts';
import { MAX_BODY_BYTES, MAX_INCOMPLETE_BODY_BYTES } from '../limits.ts';
import { AmqpError, malformed, preconditionFailed } from '../wire/errors.ts';
import { BASIC_CLASS, BODY_FRAME, CONTENT_HEAD_BYTES, HEADER_FRAME, METHOD_FRAME } from '../wire/frames.ts';
import { decodeMethod } from '../wire/method-codec.ts';
import { methodNumber } from '../wire/methods.ts';
import { checkProperties, type PropertySummary } from '../wire/properties.ts';
import { Reader, readUint64 } from '../wire/reader.ts';
import { BodyParts } from './body-parts.ts';
import type { Command, Publish, PublishMethod } from './command.ts';

const PUBLISH = methodNumber('basic.publish');
/** The class, the method and a reserved short. */
const PUBLISH_HEAD_BYTES = 6;

interface IncompleteContent {
  readonly method: PublishMethod;
  readonly properties: Buffer;
  readonly summary: PropertySummary;
  readonly bodyBytes: number;
  missingBytes: number;
  parts: BodyParts | undefined;
}

function unexpected(detail: string): AmqpError {
  return new AmqpError('UNEXPECTED_FRAME', detail);
}

function decodePublish(payload: Buffer): PublishMethod {
  const reader = new Reader(payload);
  reader.skip(PUBLISH_HEAD_BYTES);
  const exchange = reader.looseShortString();
  const routingKey = reader.looseShortString();
  const address = payload.subarray(PUBLISH_HEAD_BYTES, reader.position);
  const bits = reader.uint8();
  reader.expectEnd();
  return { exchange, routingKey, address, mandatory: (bits & 1) !== 0, immediate: (bits & 2) !== 0 };
}

/** For a few bytes, a loop is several times faster than `Buffer.compare`. */
function hasSameBytes(known: Buffer, buffer: Buffer, start: number, end: number): boolean {
  if (known.length !== end - start) return false;
  for (let index = known.length - 1; index >= 0; index--) {
    if (known[index] !== buffer[start + index]) return false;
  }
  return true;
}

function publishOf({ method, properties, summary, bodyBytes }: IncompleteContent, body: Buffer | Buffer[]): Publish {
  return { name: 'publish', method, routingKey: method.routingKey, properties, summary, body, bodyBytes };
}

/** Joins one channel's frames into commands. What it throws ends the connection. */
export class CommandAssembler {
  readonly #gate: InputGate;
  /** Publishers tend to repeat one method frame, which is then not decoded again. */
  #lastPublish: { readonly payload: Buffer; readonly method: PublishMethod } | undefined;
  #awaitsHeaderFor: PublishMethod | undefined;
  #content: IncompleteContent | undefined;
  #isSkippingContent = false;

  constructor(gate: InputGate) {
    this.#gate = gate;
  }

  get isInMessage(): boolean {
    return this.#awaitsHeaderFor !== undefined || this.#content !== undefined;
  }

  /** Returns the command that this frame completes, if any. */
  onFrame(type: number, buffer: Buffer, start: number, end: number): Command | undefined {
    if (this.#content) {
      if (type !== BODY_FRAME) throw unexpected('expected content body, got non content body frame instead');
      return this.#onBody(this.#content, buffer.subarray(start, end));
    }
    if (this.#awaitsHeaderFor) {
      if (type === HEADER_FRAME) return this.#onHeader(this.#awaitsHeaderFor, buffer, start, end);
      throw unexpected('expected content header for class 60, got non content header frame instead');
    }
    if (type === METHOD_FRAME) return this.#onMethod(buffer, start, end);
    if (this.#isSkippingContent) return undefined;
    throw unexpected('expected method frame, got non method frame instead');
  }

  #onMethod(buffer: Buffer, start: number, end: number): Command | undefined {
    this.#isSkippingContent = false;
    if (!this.#lastPublish || !hasSameBytes(this.#lastPublish.payload, buffer, start, end)) {
      if (end - start < 4 || buffer.readUInt32BE(start) !== PUBLISH) return decodeMethod(buffer, start, end);
      const payload = Buffer.from(buffer.subarray(start, end));
      this.#lastPublish = { payload, method: decodePublish(payload) };
    }
    this.#awaitsHeaderFor = this.#lastPublish.method;
    this.#gate.onPublishStarted();
    return undefined;
  }

  #onHeader(method: PublishMethod, buffer: Buffer, start: number, end: number): Command | undefined {
    if (end - start < CONTENT_HEAD_BYTES) throw malformed('the content header is too short');
    const classId = buffer.readUInt16BE(start);
    if (classId !== BASIC_CLASS)
      throw unexpected(`expected content header for class 60, got one for class ${classId} instead`);
    this.#awaitsHeaderFor = undefined;
    const bodyBytes = readUint64(buffer, start + 4);
    if (bodyBytes > MAX_BODY_BYTES) {
      // The client may or may not go on to send the body.
      this.#isSkippingContent = true;
      const error = preconditionFailed(
        `message size ${bodyBytes} is larger than configured max size ${MAX_BODY_BYTES}`,
      );
      return { name: 'refused publish', error };
    }
    const properties = buffer.subarray(start + CONTENT_HEAD_BYTES, end);
    const summary = checkProperties(properties);
    const content = {
      method,
      properties,
      summary,
      bodyBytes,
      missingBytes: bodyBytes,
      parts: undefined,
    };
    if (bodyBytes === 0) return publishOf(content, []);
    this.#content = content;
    this.#gate.incompleteBodyBytes += bodyBytes;
    if (this.#gate.incompleteBodyBytes > MAX_INCOMPLETE_BODY_BYTES) {
      throw new AmqpError(
        'RESOURCE_ERROR',
        `unfinished messages on this connection exceed ${MAX_INCOMPLETE_BODY_BYTES} bytes`,
      );
    }
    return undefined;
  }

  #onBody(content: IncompleteContent, part: Buffer): Command | undefined {
    if (part.length > content.missingBytes) throw malformed('the body is longer than its content header says');
    if (part.length === 0) return undefined;
    content.missingBytes -= part.length;
    if (part.length < content.bodyBytes) {
      content.parts ??= new BodyParts(content.bodyBytes);
      content.parts.add(part);
    }
    if (content.missingBytes > 0) return undefined;
    this.#content = undefined;
    this.#gate.incompleteBodyBytes -= content.bodyBytes;
    return publishOf(content, content.parts?.body ?? part);
  }
}
