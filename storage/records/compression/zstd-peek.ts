import { createRequire } from 'node:module';
import { copyBytes } from './copy-bytes.ts';
import { MAX_PEEK_BYTES, type Peek } from './decompressor.ts';
import { measureFrames } from './zstd-frames.ts';

/** What the library's own wrapper is built on. That copies each output into a new buffer, which doubles the cost. */
interface ZstdModule {
  readonly HEAPU8: Uint8Array;
  _malloc(bytes: number): number;
  /** Returns the output's size, or -1. */
  _decompress(outputAt: number, capacityBytes: number, inputAt: number, inputBytes: number): number;
}

/** The output lies in the memory of an instance that nothing else uses. */
export async function loadPeek(): Promise<Peek> {
  const instantiate = createRequire(import.meta.url)('@foxglove/wasm-zstd/dist/wasm-zstd.js');
  const zstd: ZstdModule = await instantiate();
  const [inputAt, outputAt] = [zstd._malloc(MAX_PEEK_BYTES), zstd._malloc(MAX_PEEK_BYTES)];
  return (input) => {
    const { mostBytes } = measureFrames(input);
    if (Math.max(mostBytes, input.length) > MAX_PEEK_BYTES) return undefined;
    copyBytes(input, Buffer.from(zstd.HEAPU8.buffer), inputAt);
    const outputBytes = zstd._decompress(outputAt, mostBytes, inputAt, input.length);
    if (outputBytes < 0) throw new Error('the data is damaged');
    return Buffer.from(zstd.HEAPU8.buffer, outputAt, outputBytes);
  };
}
