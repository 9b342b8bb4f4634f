import { promisify } from 'node:util';
import { gunzip, gunzipSync, gzip, gzipSync } from 'node:zlib';
import { paced, tooLarge } from './decompressor.ts';

/** gzip's own size field cannot be trusted, but nothing inflates more than about a thousandfold. */
const MAX_INLINE_INPUT_BYTES = 4096;
/** Each chunk of output is one trip to the thread pool. */
const CHUNK_BYTES = 128 * 1024;

const gunzipInPool = promisify(gunzip);
const gzipInPool = promisify(gzip);

export async function decompress(input: Buffer, maxBytes: number): Promise<Buffer> {
  try {
    if (input.length <= MAX_INLINE_INPUT_BYTES) return await paced(gunzipSync(input, { maxOutputLength: maxBytes }));
    return await gunzipInPool(input, { maxOutputLength: maxBytes, chunkSize: CHUNK_BYTES });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(maxBytes) : error;
  }
}

export async function compress(input: Buffer): Promise<Buffer> {
  return input.length <= MAX_INLINE_INPUT_BYTES ? gzipSync(input) : gzipInPool(input, { chunkSize: CHUNK_BYTES });
}
