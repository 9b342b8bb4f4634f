import { type ByteArea, ByteSpan } from '../../../storage/byte-span.ts';
import { type RecordHeader, SelfWritingRecord } from '../../../storage/records/record.ts';
import { NULL_LENGTH, RecordScanner } from '../../../storage/records/record-scanner.ts';
import { varintBytes, writeVarint } from '../../../storage/records/varint.ts';
import type { ArrivedContent } from '../wire/frames.ts';

/** A message on its way into a topic, whose headers are already as they will lie in the batch. */
export class TranscodedRecord extends SelfWritingRecord {
  readonly timestampMs: number;
  readonly fieldBytes: number;
  readonly #key: ByteSpan | null;
  readonly #content: ArrivedContent;
  readonly #headers: ByteSpan;

  constructor(timestampMs: number, key: ByteSpan | null, content: ArrivedContent, headers: ByteSpan) {
    super();
    this.timestampMs = timestampMs;
    this.#key = key;
    this.#content = content;
    this.#headers = headers;
    const keyBytes = key?.length ?? 0;
    const { bodyBytes } = content;
    this.fieldBytes = varintBytes(keyBytes) + keyBytes + varintBytes(bodyBytes) + bodyBytes + headers.length;
  }

  get key(): Buffer | null {
    return this.#key?.view() ?? null;
  }

  get value(): Buffer | readonly Buffer[] {
    const { body } = this.#content;
    return body instanceof ByteSpan ? body.view() : body;
  }

  get headers(): RecordHeader[] {
    const scanner = new RecordScanner(this.#headers.view(), 0, this.#headers.length);
    return Array.from({ length: scanner.varint() }, () => ({ name: String(scanner.field()), value: scanner.field() }));
  }

  get valueBytes(): number {
    return this.#content.bodyBytes;
  }

  writeFields(target: ByteArea, position: number): number {
    const { body, bodyBytes } = this.#content;
    let next = writeVarint(target.bytes, this.#key?.length ?? NULL_LENGTH, position);
    if (this.#key) next = this.#key.copyTo(target, next);
    next = writeVarint(target.bytes, bodyBytes, next);
    if (body instanceof ByteSpan) next = body.copyTo(target, next);
    else for (const part of body) next += part.copy(target.bytes, next);
    return this.#headers.copyTo(target, next);
  }
}
