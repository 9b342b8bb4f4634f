import { setImmediate as nextTurn } from 'node:timers/promises';
import { InvalidBatchError } from '../invalid-batch-error.ts';

/** What each codec's file exports. It never holds more than `maxBytes` of output. */
export type Decompressor = (input: Buffer, maxBytes: number) => Promise<Buffer>;

/**
 * Decompresses at once, for a look at the output that ends before the next call. Gives `undefined` if there could be more
 * than `MAX_PEEK_BYTES`, and throws at whatever the codec's `Decompressor` would refuse.
 */
export type Peek = (input: Buffer) => Buffer | undefined;

/** Twice the batch that clients make by default at most, and a few milliseconds of work. */
export const MAX_PEEK_BYTES = 2 * 1024 * 1024;

/** Less output than this is made sooner than the thread pool could hand it back. */
export const MAX_INLINE_BYTES = 256 * 1024;

const MAX_INLINE_BYTES_PER_TURN = 4 * 1024 * 1024;
/** What one call into a library costs, in bytes of output, so that a run of empty blocks is paced too. */
const CALL_COST_BYTES = 2048;

let inlineBytes = 0;

/**
 * Accounts for output made on the main thread, and gives up the turn after a few milliseconds' worth. Other clients
 * get served, and native buffers, which are only freed between turns, do not pile up.
 */
export async function paced(output: Buffer): Promise<Buffer> {
  inlineBytes += CALL_COST_BYTES + output.length;
  if (inlineBytes >= MAX_INLINE_BYTES_PER_TURN) {
    await nextTurn();
    inlineBytes = 0;
  }
  return output;
}

export function tooLarge(maxBytes: number): InvalidBatchError {
  return new InvalidBatchError('too-large', `the records decompress to more than the limit of ${maxBytes} bytes`);
}

/** Throws unless `input` reaches `end`. */
export function requireBytes(input: Buffer, end: number): void {
  if (end > input.length) throw new Error('the data ends early');
}
