import { BATCH_HEADER_BYTES, Codec, codecOf } from '../batch.ts';
import { InvalidBatchError } from '../invalid-batch-error.ts';
import type { Decompressor } from './decompressor.ts';

/** No setting admits a batch whose records are larger, so whatever was stored can be read back within this bound. */
export const MAX_DECOMPRESSED_BYTES = 256 * 1024 * 1024;

/** Half of Node's thread pool, which disk writes need too. It also bounds the memory that outputs hold. */
export const MAX_RUNNING_DECOMPRESSIONS = 2;

interface LazyCodec {
  readonly name: string;
  readonly load: () => Promise<{ decompress: Decompressor }>;
  loaded?: Decompressor;
}

const CODECS = new Map<number, LazyCodec>([
  [Codec.gzip, { name: 'gzip', load: () => import('./gzip.ts') }],
  [Codec.snappy, { name: 'snappy', load: () => import('./snappy.ts') }],
  [Codec.lz4, { name: 'lz4', load: () => import('./lz4.ts') }],
  [Codec.zstd, { name: 'zstd', load: () => import('./zstd.ts') }],
]);

let running = 0;
/** One for each batch that a caller already holds in memory, so the callers' bounds are this queue's. */
const waiting = new Set<() => void>();

export async function takeSlot(): Promise<void> {
  if (running < MAX_RUNNING_DECOMPRESSIONS) running++;
  else await new Promise<void>((resolve) => waiting.add(resolve));
}

export function releaseSlot(): void {
  const [next] = waiting;
  if (next === undefined) {
    running--;
    return;
  }
  waiting.delete(next);
  next();
}

/** The records section of a compressed batch, decompressed. Bad data gives an `InvalidBatchError`. */
export async function decompressRecords(batch: Buffer, maxBytes = MAX_DECOMPRESSED_BYTES): Promise<Buffer> {
  const codec = CODECS.get(codecOf(batch));
  if (codec === undefined) throw new InvalidBatchError('unsupported-codec', `there is no codec ${codecOf(batch)}`);
  // A library that fails to load is the broker's fault, so it is not reported as bad data.
  codec.loaded ??= (await codec.load()).decompress;
  await takeSlot();
  try {
    return await codec.loaded(batch.subarray(BATCH_HEADER_BYTES), Math.min(maxBytes, MAX_DECOMPRESSED_BYTES));
  } catch (cause) {
    if (cause instanceof InvalidBatchError) throw cause;
    const detail = cause instanceof Error ? cause.message : String(cause);
    throw new InvalidBatchError('corrupt', `the records are not valid ${codec.name}: ${detail}`, { cause });
  } finally {
    releaseSlot();
  }
}
