import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { Address } from '../../protocols/handler.ts';
import { HttpError, type HttpRequest, type HttpResponse } from '../../protocols/http.ts';
import type { Logger } from '../../storage/logger.ts';
import { authorityOf, isLoopback, plainAddress } from './addresses.ts';
import { securityOf } from './socket-security.ts';

const COMMON_HEADERS = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

/** The bodies of all requests under way. One that would pass it is refused, and can be tried again. */
export const MAX_HELD_BODY_BYTES = 128 * 1024 * 1024;

/** Shared by the requests on one port. */
export interface BodyBudget {
  heldBytes: number;
}

export function jsonResponse(status: number, body: object, headers: HttpResponse['headers'] = {}): HttpResponse {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: `${JSON.stringify(body)}\n` };
}

/** One request as a handler sees it, and the way back to its client. */
export class HttpExchange implements HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly isLoopback: boolean;
  readonly remote: Address;
  readonly isEncrypted: boolean;
  readonly certifiedName: string | undefined;
  logger: Logger;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #budget: BodyBudget;
  #heldBytes = 0;

  constructor(request: IncomingMessage, response: ServerResponse, budget: BodyBudget, logger: Logger) {
    const { remoteAddress = '', remotePort = 0 } = request.socket;
    const [path = '', ...query] = (request.url ?? '').split('?');
    this.method = request.method ?? '';
    this.path = path;
    this.query = new URLSearchParams(query.join('?'));
    this.remote = { host: plainAddress(remoteAddress), port: remotePort };
    this.isLoopback = isLoopback(remoteAddress);
    const secured = securityOf(request.socket);
    this.isEncrypted = secured !== undefined;
    this.certifiedName = secured?.certifiedName;
    this.logger = logger.child({ client: authorityOf(this.remote) });
    this.#request = request;
    this.#response = response;
    this.#budget = budget;
  }

  header(name: string): string | undefined {
    const value = this.#request.headers[name];
    return Array.isArray(value) ? value.join(', ') : value;
  }

  async body(maxBytes: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of this.#request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        this.#hold(chunk.length, maxBytes);
        chunks.push(chunk);
      }
    } catch (error) {
      // The rest is read and dropped, since a client that is still sending would not see the refusal.
      this.#request.resume();
      throw error instanceof HttpError ? error : new HttpError(400, 'bad_request', 'the body did not arrive whole');
    }
    return Buffer.concat(chunks);
  }

  async send({ status, headers, body }: HttpResponse): Promise<void> {
    const response = this.#response;
    if (body === undefined || typeof body === 'string' || body instanceof Uint8Array) {
      const length = status === 204 ? {} : { 'content-length': Buffer.byteLength(body ?? '') };
      response.writeHead(status, { ...COMMON_HEADERS, ...headers, ...length }).end(body);
    } else {
      await pipeline(body, response.writeHead(status, { ...COMMON_HEADERS, ...headers }));
    }
  }

  /** Gives the body's bytes back to the budget. */
  release(): void {
    this.#budget.heldBytes -= this.#heldBytes;
    this.#heldBytes = 0;
  }

  #hold(bytes: number, maxBytes: number): void {
    this.#heldBytes += bytes;
    this.#budget.heldBytes += bytes;
    if (this.#heldBytes > maxBytes) {
      throw new HttpError(413, 'payload_too_large', `the body is longer than the limit of ${maxBytes} bytes`);
    }
    if (this.#budget.heldBytes > MAX_HELD_BODY_BYTES) {
      throw new HttpError(
        503,
        'service_unavailable',
        `too many large requests are under way: over ${MAX_HELD_BODY_BYTES} bytes`,
        { 'retry-after': '1' },
      );
    }
  }
}
