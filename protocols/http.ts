import type { Address } from '../broker/ownership.ts';
import type { Logger } from '../storage/logger.ts';

/** A request on the broker's HTTP port. */
export interface HttpRequest {
  readonly method: string;
  /** Still percent-encoded, since an encoded slash is not a separator. */
  readonly path: string;
  readonly query: URLSearchParams;
  /** By lower-case name. */
  header(name: string): string | undefined;
  readonly isLoopback: boolean;
  /** The client's address, as the socket has it. */
  readonly remote?: Address | undefined;
  /** Whether it came over TLS. */
  readonly isEncrypted?: boolean;
  /** The common name in the client's certificate, if it showed one that the broker has verified. */
  readonly certifiedName?: string | undefined;
  /** Its lines name the protocol and the client's address. */
  readonly logger: Logger;
  /** Reads the body, once. Fails with an `HttpError` if it is longer than `maxBytes` or does not arrive. */
  body(maxBytes: number): Promise<Buffer>;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers?: Readonly<Record<string, string>>;
  /** An iterable is sent piece by piece, as fast as the client reads. */
  readonly body?: string | Uint8Array | AsyncIterable<string | Uint8Array>;
}

/** A handler's share of the HTTP port. The broker checks no credentials for it. */
export interface HttpRoutes {
  /** One segment, such as `/api`. The handler gets that path and all below it, once the broker is ready. */
  readonly prefix: string;
  handle(request: HttpRequest): Promise<HttpResponse>;
}

/** Thrown from `handle`, it is answered with its status and `{ error, reason }`. Anything else is logged, and a 500. */
export class HttpError extends Error {
  override readonly name = 'HttpError';
  readonly status: number;
  readonly code: string;
  readonly headers: Readonly<Record<string, string>>;

  constructor(status: number, code: string, reason: string, headers: Record<string, string> = {}) {
    super(reason);
    this.status = status;
    this.code = code;
    this.headers = headers;
  }
}

export function acceptsGzip(request: HttpRequest): boolean {
  return /\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(request.header('accept-encoding') ?? '');
}

export function badRequest(reason: string): HttpError {
  return new HttpError(400, 'bad_request', reason);
}
