import { Codec } from '../batch.ts';
import { releaseSlot, takeSlot } from './decompress.ts';
import { paced } from './decompressor.ts';

type Compressor = (input: Buffer) => Promise<Buffer>;

const CODECS = new Map<number, { readonly load: () => Promise<{ compress: Compressor }>; loaded?: Compressor }>([
  [Codec.gzip, { load: () => import('./gzip.ts') }],
  [Codec.snappy, { load: () => import('./snappy.ts') }],
  [Codec.lz4, { load: () => import('./lz4.ts') }],
  [Codec.zstd, { load: () => import('./zstd.ts') }],
]);

/** Compresses a batch's records section. It shares the thread pool and the main thread's pacing with decompression. */
export async function compressRecords(records: Buffer, codecId: number): Promise<Buffer> {
  const codec = CODECS.get(codecId);
  if (codec === undefined) throw new RangeError(`there is no codec ${codecId}`);
  codec.loaded ??= (await codec.load()).compress;
  await takeSlot();
  try {
    return await codec.loaded(await paced(records));
  } finally {
    releaseSlot();
  }
}
