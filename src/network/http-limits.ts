import { type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { HttpError } from '../../protocols/http.ts';
import type { Logger } from '../../storage/logger.ts';
import { authorityOf, plainAddress } from './addresses.ts';

/** The request line and all headers together. */
export const MAX_HEADER_BYTES = 16 * 1024;
export const HEADERS_TIMEOUT_MS = 20_000;
/** For all of a request to arrive. */
export const REQUEST_TIMEOUT_MS = 60_000;
/** A connection on which nothing moves, as when a client does not read its answer. */
export const STALLED_MS = 120_000;
/** Each answer is held in memory until those before it have been read. */
export const MAX_PIPELINED_REQUESTS = 16;

export const SERVER_OPTIONS = {
  maxHeaderSize: MAX_HEADER_BYTES,
  headersTimeout: HEADERS_TIMEOUT_MS,
  requestTimeout: REQUEST_TIMEOUT_MS,
};

const unanswered = new WeakMap<Socket, Set<ServerResponse>>();

/** Counts the request until its answer has left. Throws if the client is too far ahead of its answers. */
export function checkPipelining(socket: Socket, response: ServerResponse): void {
  const responses = unanswered.get(socket) ?? new Set();
  unanswered.set(socket, responses.add(response));
  response.once('finish', () => responses.delete(response));
  if (responses.size <= MAX_PIPELINED_REQUESTS) return;
  const reason = `more requests wait on this connection than the limit of ${MAX_PIPELINED_REQUESTS}`;
  throw new HttpError(429, 'too_many_requests', reason, { connection: 'close' });
}

/** Undefined if the connection has failed, rather than the request. */
function refusalFor(code = ''): HttpError | undefined {
  if (code === 'HPE_HEADER_OVERFLOW') {
    return new HttpError(
      431,
      'headers_too_large',
      `the headers are longer than the limit of ${MAX_HEADER_BYTES} bytes`,
    );
  }
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') {
    const limits = `${HEADERS_TIMEOUT_MS} ms for its headers, and ${REQUEST_TIMEOUT_MS} ms for all of it`;
    return new HttpError(408, 'request_timeout', `the request did not arrive within the limits of ${limits}`);
  }
  return code.startsWith('HPE_') ? new HttpError(400, 'bad_request', `the request is not HTTP: ${code}`) : undefined;
}

/** Node's own answer to a request that it cannot parse gives no reason, and leaves no trace in the log. */
export function explainUnparsedRequests(server: Server, logger: Logger): void {
  server.on('clientError', ({ code }: NodeJS.ErrnoException, socket: Socket) => {
    const refusal = refusalFor(code);
    if (refusal && socket.writable) {
      const { status, code: error, message: reason } = refusal;
      const client = authorityOf({ host: plainAddress(socket.remoteAddress ?? ''), port: socket.remotePort ?? 0 });
      logger.warn({ client, status, reason }, 'refused an HTTP request');
      const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\ncontent-type: application/json`;
      // Otherwise it would be taken for another request's answer, or land in the middle of one.
      const isNext = [...(unanswered.get(socket) ?? [])].every(({ req, headersSent }) => !req.complete && !headersSent);
      if (isNext) socket.write(`${head}\r\n\r\n${JSON.stringify({ error, reason })}\n`);
    }
    socket.destroy();
  });
}
