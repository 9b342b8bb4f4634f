import { BATCH_HEADER_BYTES, Codec, codecOf } from '../batch.ts';
import { decompressRecords, releaseSlot, takeSlot } from './decompress.ts';
import { MAX_PEEK_BYTES, type Peek, paced } from './decompressor.ts';

interface LazyPeek {
  readonly load: () => Promise<{ loadPeek(): Peek | Promise<Peek> }>;
  loading?: Promise<void>;
  loaded?: Peek;
}

const PEEKS = new Map<number, LazyPeek>([
  [Codec.lz4, { load: () => import('./lz4.ts') }],
  [Codec.zstd, { load: () => import('./zstd-peek.ts') }],
]);

export function canPeek(codecId: number): boolean {
  return PEEKS.has(codecId);
}

/** Gives a promise until the codec has loaded. A failure to load is left for `decompressRecords` to meet and report. */
export function preparePeek(codecId: number): Promise<void> | undefined {
  const peek = PEEKS.get(codecId);
  if (peek === undefined || peek.loaded) return undefined;
  peek.loading ??= peek
    .load()
    .then((codec) => codec.loadPeek())
    .catch(() => () => undefined)
    .then((loaded) => {
      peek.loaded = loaded;
    });
  return peek.loading;
}

/**
 * The decompressed records of a batch, which are good only until the next call. Gives `undefined`, which is no verdict,
 * if the codec is not prepared, or the records are large or damaged.
 */
export function peekRecords(batch: Buffer): Buffer | undefined {
  try {
    return PEEKS.get(codecOf(batch))?.loaded?.(batch.subarray(BATCH_HEADER_BYTES));
  } catch {
    return undefined;
  }
}

/** As `decompressRecords`, but cheaper, since `inspect` may keep nothing of what it is shown. */
export async function inspectRecords(
  batch: Buffer,
  maxBytes: number,
  inspect: (records: Buffer) => void,
): Promise<void> {
  if (canPeek(codecOf(batch)) && maxBytes >= MAX_PEEK_BYTES) {
    await preparePeek(codecOf(batch));
    await takeSlot();
    const records = peekRecords(batch);
    try {
      if (records) return inspect(records);
    } finally {
      if (records) await paced(records);
      releaseSlot();
    }
  }
  inspect(await decompressRecords(batch, maxBytes));
}
