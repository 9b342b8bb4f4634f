import { createRequire } from 'node:module';
import type { Workload } from '../workload.ts';
import { range } from './bytes.ts';
import { JsonEvents } from './json-events.ts';
import { readTopic } from './kafka-consumer.ts';
import { type BatchSource, prepareProducersOf } from './kafka-producer.ts';
import type { Receipts } from './kafka-receipts.ts';
import { withTopic } from './kafka-topic.ts';
import { BATCH_BYTES, type Codec, encodeBatch } from './kafka-wire.ts';
import type { KafkaShape } from './kafka-workloads.ts';

const require = createRequire(import.meta.url);
const lz4 = require('lz4-napi') as typeof import('lz4-napi');
const zstd = require('@foxglove/wasm-zstd') as typeof import('@foxglove/wasm-zstd');

const SEED = 1;
/** The Java producer closes a batch when its estimate of the compressed size, plus 5%, reaches `batch.size`. */
const ESTIMATE_MARGIN = 1.05;

const LZ4_BLOCK_BYTES = 64 * 1024;
/** The magic, then independent blocks of 64 KiB with no checksum or content size, then the header's checksum. */
const LZ4_HEADER = Buffer.from('04224d18604082', 'hex');
const LZ4_END_MARK = Buffer.alloc(4);

const ZSTD_LEVEL = 3;
/** The magic, then no content size or checksum, then a window of 2 MiB. */
const ZSTD_HEADER = Buffer.from('28b52ffd0058', 'hex');
const ZSTD_EMPTY_LAST_BLOCK = Buffer.of(1, 0, 0);

function lz4Frame(records: Buffer): Buffer {
  const blocks = range(Math.ceil(records.length / LZ4_BLOCK_BYTES)).map((index) => {
    const block = lz4.compressSync(records.subarray(index * LZ4_BLOCK_BYTES, (index + 1) * LZ4_BLOCK_BYTES));
    // The library puts the content's size where a frame has the block's.
    block.writeUInt32LE(block.length - 4);
    return block;
  });
  return Buffer.concat([LZ4_HEADER, ...blocks, LZ4_END_MARK]);
}

/** The Java producer streams, so its frame declares no size, and it flushes before it ends the frame. */
function zstdFrame(records: Buffer): Buffer {
  const frame = zstd.compress(records, ZSTD_LEVEL);
  // The magic, the descriptor, and the declared size of a single segment.
  const blocks = frame.subarray(5 + (1 << (frame.readUInt8(4) >> 6)));
  let lastAt = 0;
  while ((blocks.readUInt8(lastAt) & 1) === 0) lastAt += 3 + (blocks.readUIntLE(lastAt, 3) >> 3);
  blocks.writeUInt8(blocks.readUInt8(lastAt) & ~1, lastAt);
  return Buffer.concat([ZSTD_HEADER, blocks, ZSTD_EMPTY_LAST_BLOCK]);
}

const CODECS = {
  lz4: { id: 3, compress: lz4Frame },
  zstd: { id: 4, compress: zstdFrame },
} satisfies Record<string, Codec>;

export type CodecName = keyof typeof CODECS;

/** Batches of JSON events, as full as a busy Java producer makes them. */
export async function compressedBatches(name: CodecName, messageBytes: number): Promise<BatchSource> {
  await zstd.isLoaded;
  const events = new JsonEvents(SEED);
  const values = [events.next(messageBytes)];
  while (encodeBatch(values, CODECS[name]).length * ESTIMATE_MARGIN <= BATCH_BYTES)
    values.push(events.next(messageBytes));
  const recordCount = Math.max(1, values.length - 1);
  const nextValues = (): Buffer[] => range(recordCount).map(() => events.next(messageBytes));
  return { recordCount, next: () => encodeBatch(nextValues(), CODECS[name]) };
}

/** Making the events takes about a second, so every run of a row sends the batches that its first run made. */
export function kafkaProduceCompressed(name: CodecName, { messageBytes, partitions }: KafkaShape): Workload {
  const made: Buffer[] = [];
  let source: BatchSource | undefined;
  return async (run) => {
    source ??= await compressedBatches(name, messageBytes);
    const { recordCount, next } = source;
    let taken = 0;
    const replay = (): Buffer => {
      if (taken === made.length) made.push(next());
      return made[taken++] as Buffer;
    };
    return withTopic(run, partitions, async (topic) => {
      const produce = prepareProducersOf(topic, { recordCount, next: replay });
      let receipts!: Receipts;
      const sample = await run.measure(async () => {
        receipts = await produce(run.limits);
        return { messages: receipts.messages };
      });
      await readTopic(topic, receipts.startReading());
      return sample;
    });
  };
}
