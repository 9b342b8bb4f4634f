import { StringDecoder } from 'node:string_decoder';
import { StorageError, type StorageErrorCode } from '../../../../storage/errors.ts';
import { HttpError, type HttpResponse } from '../../../http.ts';
import { parseObject, stringify } from '../../../json.ts';
import { unavailable } from '../errors.ts';
import { PIECE_BYTES } from '../limits.ts';
import type { Outcome, Piece } from './methods.ts';

const PASSING: ReadonlySet<StorageErrorCode> = new Set([
  'NOT_OWNER',
  'FENCED',
  'UNAVAILABLE',
  'WRITE_FAILED',
  'CLOSED',
]);

/** In a cluster these pass: a bundle finds an owner, and a failed ledger is replaced. */
export function asUnavailable(error: unknown): unknown {
  return error instanceof StorageError && PASSING.has(error.code) ? unavailable(error.message) : error;
}

export async function outcomeOf<T>(work: () => Promise<T>): Promise<Outcome<T>> {
  try {
    return { value: await work() };
  } catch (error) {
    if (!(error instanceof HttpError)) throw error;
    return { refusal: { status: error.status, code: error.code, reason: error.message, headers: error.headers } };
  }
}

export function valueIn<T>(outcome: Outcome<unknown>): T {
  if ('value' in outcome) return outcome.value as T;
  const { status, code, reason, headers } = outcome.refusal;
  throw new HttpError(status, code, reason, headers);
}

/** What a client may have named crosses as JSON, which keeps any key and any integer as the client would see it. */
export const pack = (value: unknown): Buffer => Buffer.from(stringify({ value }));
export const unpack = <T>(bytes: Buffer): T => parseObject(bytes).value as T;

/** Each call gives the next piece. */
export function piecesOf(body: HttpResponse['body'] = ''): () => Promise<Piece> {
  const isWhole = typeof body === 'string' || body instanceof Uint8Array;
  let source = isWhole ? undefined : body[Symbol.asyncIterator]();
  let ahead = Buffer.from(isWhole ? body : '');
  return async () => {
    const chunks = [ahead];
    for (let bytes = ahead.length; source && bytes < PIECE_BYTES; bytes += chunks.at(-1)?.length ?? 0) {
      const { done, value } = await source.next();
      if (done) source = undefined;
      else chunks.push(Buffer.from(value));
    }
    const all = chunks.length === 1 ? ahead : Buffer.concat(chunks);
    ahead = all.subarray(PIECE_BYTES);
    return { bytes: all.subarray(0, PIECE_BYTES), isLast: !source && ahead.length === 0 };
  };
}

export async function* textOfPieces(first: Piece, next: () => Promise<Piece>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  for (let piece = first; ; piece = await next()) {
    yield decoder.write(piece.bytes);
    if (piece.isLast) return;
  }
}
