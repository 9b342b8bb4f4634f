import { createRequire } from 'node:module';
import { InvalidBatchError } from '../invalid-batch-error.ts';
import { paced, tooLarge } from './decompressor.ts';
import { measureFrames } from './zstd-frames.ts';
import { compressInThread, decompressInThread } from './zstd-thread.ts';

const zstd = createRequire(import.meta.url)('@foxglove/wasm-zstd') as typeof import('@foxglove/wasm-zstd');

/** More output than this is worth starting a thread for. */
const MAX_MAIN_THREAD_BYTES = 8 * 1024 * 1024;
/** The same for input to compress, which is several times slower. */
const MAX_MAIN_THREAD_INPUT_BYTES = 2 * 1024 * 1024;

/** The library needs the output's capacity beforehand. */
export async function decompress(input: Buffer, maxBytes: number): Promise<Buffer> {
  const { leastBytes, mostBytes } = measureFrames(input);
  if (leastBytes > maxBytes) throw tooLarge(maxBytes);
  await zstd.isLoaded;
  try {
    const capacityBytes = Math.min(mostBytes, maxBytes);
    if (capacityBytes > MAX_MAIN_THREAD_BYTES) return await decompressInThread(input, capacityBytes);
    return await paced(zstd.decompress(input, capacityBytes));
  } catch (cause) {
    if (mostBytes <= maxBytes) throw cause;
    // The library reports damage and a full buffer alike.
    const message = `the records decompress to more than the limit of ${maxBytes} bytes, or are damaged`;
    throw new InvalidBatchError('too-large', message, { cause });
  }
}

/** Makes a single frame that declares its size, since some clients read no further than the first. */
export async function compress(input: Buffer): Promise<Buffer> {
  if (input.length > MAX_MAIN_THREAD_INPUT_BYTES) return compressInThread(input);
  await zstd.isLoaded;
  return zstd.compress(input);
}
