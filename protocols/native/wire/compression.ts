import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { constants, deflate, inflate } from 'node:zlib';
import { releaseSlot, takeSlot } from '../../../storage/records/compression/decompress.ts';
import { MAX_INLINE_BYTES, paced } from '../../../storage/records/compression/decompressor.ts';
import { Refusal } from './errors.ts';
import { Compression } from './structures.ts';

interface Codec {
  /** Never holds more than `size` bytes of output. */
  decompress(input: Buffer, size: number): Promise<Buffer>;
  compress(input: Buffer): Promise<Buffer>;
}

const require = createRequire(import.meta.url);
const lz4 = () => require('lz4-napi') as typeof import('lz4-napi');
const snappy = () => require('snappy') as typeof import('snappy');
const loadSnappy = () => import('../../../storage/records/compression/snappy.ts');
const loadZstd = () => import('../../../storage/records/compression/zstd.ts');

/** The library puts a block's size before it. Pulsar sends the bare block, with the size in the metadata. */
const LZ4_SIZE_BYTES = 4;

const CODECS = new Map<number, Codec>([
  [
    Compression.lz4,
    {
      async decompress(input, size) {
        const sized = Buffer.allocUnsafe(LZ4_SIZE_BYTES + input.length);
        sized.set(input, sized.writeUInt32LE(size));
        return size > MAX_INLINE_BYTES ? lz4().uncompress(sized) : paced(lz4().uncompressSync(sized));
      },
      compress: async (input) => (await lz4().compress(input)).subarray(LZ4_SIZE_BYTES),
    },
  ],
  [
    Compression.zlib,
    {
      // Java's client flushes its stream and never finishes it.
      decompress: (input, size) =>
        promisify(inflate)(input, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: Math.max(size, 1) }),
      compress: (input) => promisify(deflate)(input),
    },
  ],
  [
    Compression.zstd,
    {
      decompress: async (input, size) => (await loadZstd()).decompress(input, size),
      compress: async (input) => (await loadZstd()).compress(input),
    },
  ],
  [
    Compression.snappy,
    {
      decompress: async (input, size) => (await loadSnappy()).decompress(input, size),
      compress: async (input) => snappy().compress(input),
    },
  ],
]);

function codecFor(compression: number): Codec {
  const codec = CODECS.get(compression);
  if (!codec) throw new Refusal('NotAllowedError', `there is no compression type ${compression}`);
  return codec;
}

export async function compressPayload(payload: Buffer, compression: number): Promise<Buffer> {
  return compression === Compression.none ? payload : codecFor(compression).compress(payload);
}

/** Bad data, and data that is not of its declared size or is over `maxBytes`, is a `Refusal`. */
export async function decompressPayload(
  payload: Buffer,
  { compression = Compression.none, uncompressedSize = 0 }: { compression?: number; uncompressedSize?: number },
  maxBytes: number,
): Promise<Buffer> {
  if (compression === Compression.none) return payload;
  const codec = codecFor(compression);
  if (uncompressedSize > maxBytes) {
    throw new Refusal(
      'NotAllowedError',
      `the payload inflates to ${uncompressedSize} bytes, and the limit is ${maxBytes}`,
    );
  }
  // Some clients name their codec for an empty payload without running it.
  if (uncompressedSize === 0 && payload.length === 0) return payload;
  await takeSlot();
  try {
    const output = await codec.decompress(payload, uncompressedSize);
    if (output.length !== uncompressedSize) throw new Error(`it has ${output.length} bytes`);
    return output;
  } catch (cause) {
    const reason = `the payload does not decompress to the declared ${uncompressedSize} bytes: ${(cause as Error).message}`;
    throw new Refusal('NotAllowedError', reason, { cause });
  } finally {
    releaseSlot();
  }
}
