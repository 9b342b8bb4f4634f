import type { Slab } from '../../../storage/slab.ts';
import type { RequestHandler } from '../request-handler.ts';
import { apiVersionsHandler, unsupportedApiVersionsHandler } from '../requests/api-versions.ts';
import { API_VERSIONS_KEY, type Codec, codecFor, type RequestHeader, readRequestHeader } from '../wire/codec.ts';
import { ProtocolError } from '../wire/protocol-error.ts';
import { Reader } from '../wire/reader.ts';
import { type Api, type RequestOf, rangeOf, type VersionRange } from '../wire/schema.ts';

export interface ParsedRequest {
  readonly header: RequestHeader;
  readonly handler: RequestHandler;
  readonly codec: Pick<Codec<Api>, 'encodeResponse'>;
  readonly body: RequestOf<Api>;
  readonly sizeBytes: number;
  /** What the body's buffers lie in. */
  readonly slab: Slab | undefined;
}

/** Finds a frame's handler and decodes the frame for it. */
export class Router {
  readonly #routes = new Map<number, VersionRange & { readonly handler: RequestHandler }>();

  /** ApiVersions is added here, so that what is advertised is what is served. */
  constructor(handlers: readonly RequestHandler[], wrap = (handler: RequestHandler): RequestHandler => handler) {
    for (const handler of [apiVersionsHandler(handlers), ...handlers]) {
      const { key, name, versions } = handler.api;
      if (this.#routes.has(key)) throw new Error(`${name} has two handlers`);
      this.#routes.set(key, { ...rangeOf(versions), handler: wrap(handler) });
    }
  }

  /** A frame that is malformed, or has a key or version that is not served, is a `ProtocolError`. */
  parse(frame: Buffer, slab?: Slab): ParsedRequest {
    const reader = new Reader(frame);
    const header = readRequestHeader(reader);
    const { apiKey, version } = header;
    const route = this.#routes.get(apiKey);
    if (!route) throw new ProtocolError(`the API key ${apiKey} is not supported`);
    if (version >= route.min && version <= route.max) return decode(route.handler, version, header, reader, slab);
    if (apiKey === API_VERSIONS_KEY) return decode(unsupportedApiVersionsHandler, 0, header, reader, slab);
    throw new ProtocolError(`${route.handler.api.name} v${version} is outside v${route.min} to v${route.max}`);
  }
}

function decode(
  handler: RequestHandler,
  version: number,
  header: RequestHeader,
  reader: Reader,
  slab: Slab | undefined,
): ParsedRequest {
  const codec = codecFor(handler.api, version);
  const sizeBytes = reader.bytesLeft;
  try {
    return { header, handler, codec, body: codec.readRequest(reader), sizeBytes, slab };
  } catch (cause) {
    if (!(cause instanceof ProtocolError)) throw cause;
    throw new ProtocolError(`${handler.api.name} v${version} is malformed: ${cause.message}`);
  }
}
