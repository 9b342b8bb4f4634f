import { compileReader, compileWriter, type ReadMessage, type WriteMessage } from './compile.ts';
import type { Reader } from './reader.ts';
import { type Api, type Decoded, type Encodable, includesVersion, type RequestOf, type ResponseOf } from './schema.ts';
import { totalBytes, Writer } from './writer.ts';

export const FRAME_SIZE_BYTES = 4;
export const API_VERSIONS_KEY = 18;

/** The start of a request header, which is the same in every version of every API. */
export interface RequestHeader {
  readonly apiKey: number;
  readonly version: number;
  readonly correlationId: number;
  readonly clientId: string | null;
}

export function readRequestHeader(reader: Reader): RequestHeader {
  return {
    apiKey: reader.int16(),
    version: reader.int16(),
    correlationId: reader.int32(),
    // Never compact, so that a broker can read it from a request whose version it does not know.
    clientId: reader.string(reader.int16(), true),
  };
}

function startFrame(): Writer {
  const writer = new Writer();
  writer.int32(0);
  return writer;
}

function finishFrame(writer: Writer): Buffer[] {
  const chunks = writer.finish();
  chunks[0]?.writeInt32BE(totalBytes(chunks) - FRAME_SIZE_BYTES, 0);
  return chunks;
}

/** One version of one API. Each of its four directions is compiled when it is first used. */
export class Codec<A extends Api> {
  readonly api: A;
  readonly #version: number;
  readonly #flexible: boolean;
  readonly #hasResponseHeaderTags: boolean;
  #readRequest: ReadMessage | undefined;
  #writeRequest: WriteMessage | undefined;
  #readResponse: ReadMessage | undefined;
  #writeResponse: WriteMessage | undefined;

  constructor(api: A, version: number) {
    this.api = api;
    this.#version = version;
    this.#flexible = includesVersion(api.flexibleVersions, version);
    // A client reads the ApiVersions response before it knows which versions the broker speaks.
    this.#hasResponseHeaderTags = this.#flexible && api.key !== API_VERSIONS_KEY;
  }

  /** Reads what follows `readRequestHeader`. Bytes after the body are ignored, as Kafka ignores them. */
  readRequest(reader: Reader): RequestOf<A> {
    if (this.#flexible) reader.taggedFields();
    this.#readRequest ??= compileReader(this.api.request, this.#version, this.#flexible);
    return this.#readRequest(reader) as RequestOf<A>;
  }

  /** Reads what follows the correlation id. */
  readResponse(reader: Reader): Decoded<A['response']> {
    if (this.#hasResponseHeaderTags) reader.taggedFields();
    this.#readResponse ??= compileReader(this.api.response, this.#version, this.#flexible);
    return this.#readResponse(reader) as Decoded<A['response']>;
  }

  /** A whole frame, its size included. */
  encodeRequest(correlationId: number, clientId: string | null, request: Encodable<A['request']>): Buffer[] {
    const writer = startFrame();
    writer.int16(this.api.key);
    writer.int16(this.#version);
    writer.int32(correlationId);
    writer.string(clientId, false);
    if (this.#flexible) writer.unsignedVarint(0);
    this.#writeRequest ??= compileWriter(this.api.request, this.#version, this.#flexible);
    this.#writeRequest(writer, request);
    return finishFrame(writer);
  }

  /** A whole frame, its size included. */
  encodeResponse(correlationId: number, response: ResponseOf<A>): Buffer[] {
    const writer = startFrame();
    writer.int32(correlationId);
    if (this.#hasResponseHeaderTags) writer.unsignedVarint(0);
    this.#writeResponse ??= compileWriter(this.api.response, this.#version, this.#flexible);
    this.#writeResponse(writer, response);
    return finishFrame(writer);
  }
}

const codecs = new WeakMap<Api, Codec<Api>[]>();

/** Codecs are kept for good, so check a client's version against the API's range first. */
export function codecFor<A extends Api>(api: A, version: number): Codec<A> {
  let byVersion = codecs.get(api);
  if (!byVersion) {
    byVersion = [];
    codecs.set(api, byVersion);
  }
  byVersion[version] ??= new Codec<Api>(api, version);
  return byVersion[version] as unknown as Codec<A>;
}
