import { createRequire } from 'node:module';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { BATCH_HEADER_BYTES, BATCH_LENGTH_OVERHEAD_BYTES, BatchField, Codec } from '../batch.ts';
import { writeChecksum } from '../batch-checksum.ts';
import { validateBatch } from '../batch-validation.ts';
import { InvalidBatchError } from '../invalid-batch-error.ts';

const require = createRequire(import.meta.url);
const snappy = require('snappy');
const lz4 = require('lz4-napi');
const zstd = require('@foxglove/wasm-zstd');
await zstd.isLoaded;

const bytes = fc.uint8Array({ maxLength: 200, size: 'max' }).map((array) => Buffer.from(array));

export const anyRecords = fc.array(
  fc.record({
    timestampMs: fc.integer({ min: 0, max: 2 ** 45 }),
    key: fc.option(bytes),
    value: fc.option(bytes),
    headers: fc.array(fc.record({ name: fc.string({ unit: 'grapheme' }), value: fc.option(bytes) }), { maxLength: 3 }),
  }),
  { minLength: 1 },
);

export function xerial(input, blockBytes = 32 * 1024) {
  const parts = [Buffer.from('82534e41505059000000000100000001', 'hex')];
  for (let start = 0; start < input.length; start += blockBytes) {
    const block = snappy.compressSync(input.subarray(start, start + blockBytes));
    const length = Buffer.alloc(4);
    length.writeUInt32BE(block.length);
    parts.push(length, block);
  }
  return Buffer.concat(parts);
}

export const ENCODINGS = [
  { name: 'gzip', codec: Codec.gzip, compress: (input) => gzipSync(input) },
  { name: 'raw snappy', codec: Codec.snappy, compress: (input) => snappy.compressSync(input) },
  { name: 'framed snappy', codec: Codec.snappy, compress: (input) => xerial(input) },
  { name: 'lz4', codec: Codec.lz4, compress: (input) => lz4.compressFrameSync(input) },
  {
    name: 'lz4 with checksums',
    codec: Codec.lz4,
    compress: (input) => lz4.compressFrameSync(input, { contentChecksum: true, blockChecksums: true }),
  },
  { name: 'zstd', codec: Codec.zstd, compress: (input) => zstd.compress(input) },
];

/** The header of `batch` over another records section, with a right length and checksum. */
export function withSection(batch, section, codec = Codec.none) {
  const result = Buffer.concat([batch.subarray(0, BATCH_HEADER_BYTES), section]);
  result.writeInt32BE(result.length - BATCH_LENGTH_OVERHEAD_BYTES, BatchField.length);
  result.writeUInt16BE(codec, BatchField.attributes);
  writeChecksum(result);
  return result;
}

export function compressed(batch, { codec, compress }) {
  return withSection(batch, compress(batch.subarray(BATCH_HEADER_BYTES)), codec);
}

/** `accepted`, or the reason and message of the refusal. Any other error is thrown. */
export async function verdictOn(batch, rules = {}) {
  try {
    await validateBatch(batch, rules);
    return 'accepted';
  } catch (error) {
    if (!(error instanceof InvalidBatchError)) throw error;
    return `${error.reason}: ${error.message}`;
  }
}

export function plainRecord(record) {
  return { timestampMs: record.timestampMs, key: record.key, value: record.value, headers: record.headers() };
}
