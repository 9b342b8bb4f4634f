import { createRequire } from 'node:module';
import { copyBytes } from './copy-bytes.ts';
import { MAX_INLINE_BYTES, MAX_PEEK_BYTES, type Peek, paced, requireBytes, tooLarge } from './decompressor.ts';

const lz4 = createRequire(import.meta.url)('lz4-napi') as typeof import('lz4-napi');

const FRAME_MAGIC = 0x184d2204;
const Flag = {
  dictionary: 0x01,
  contentChecksum: 0x04,
  contentSize: 0x08,
  blockChecksums: 0x10,
  independent: 0x20,
} as const;
/** The magic, the flags, the block size and the header's checksum. */
const MIN_HEADER_BYTES = 7;
const STORED_BLOCK = 0x80000000;
const MAX_EXPANSION = 255;
const MIN_MATCH_BYTES = 4;
const LENGTH_CONTINUES = 15;

/** The header that Java and librdkafka write, after the magic: blocks of 64 KiB, no extras, and its own checksum. */
const PLAIN_DESCRIPTOR = 0x604082;
const PLAIN_BLOCK_BYTES = 64 * 1024;
/** A block's size, and the end mark after it. */
const BLOCK_FRAMING_BYTES = 8;

type BlockMeasure = (input: Buffer, start: number, end: number) => number;

const mostBlockBytes: BlockMeasure = (input, start, end) => {
  const maxBlockBytes = 2 ** (8 + 2 * ((input.readUInt8(5) >> 4) & 7));
  return Math.min(maxBlockBytes, (end - start) * MAX_EXPANSION);
};

/** Adds up the lengths of a block's literals and matches, without making them. */
const exactBlockBytes: BlockMeasure = (input, start, end) => {
  let position = start;
  const extended = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === LENGTH_CONTINUES; more && position < end; ) {
      const byte = input.readUInt8(position++);
      length += byte;
      more = byte === 0xff;
    }
    return length;
  };
  let total = 0;
  while (position < end) {
    const token = input.readUInt8(position++);
    const literalBytes = extended(token >> 4);
    total += literalBytes;
    position += literalBytes;
    if (position >= end) break;
    position += 2;
    total += MIN_MATCH_BYTES + extended(token & 0x0f);
  }
  return total;
};

/** Checks that `input` is exactly one frame, and adds up what `measure` says of its blocks. */
function measureFrame(input: Buffer, measure: BlockMeasure): number {
  requireBytes(input, MIN_HEADER_BYTES);
  if (input.readUInt32LE(0) !== FRAME_MAGIC) throw new Error('the data is not a frame');
  const flags = input.readUInt8(4);
  if (flags & Flag.dictionary) throw new Error('the frame needs a dictionary');
  // Kafka refuses these too. Stored as sent, one would stop every Java consumer of its partition.
  if (!(flags & Flag.independent)) throw new Error('the frame has linked blocks');
  let position = MIN_HEADER_BYTES + (flags & Flag.contentSize ? 8 : 0);
  let total = 0;
  for (;;) {
    requireBytes(input, position + 4);
    const header = input.readUInt32LE(position);
    const start = position + 4;
    if (header === 0) break;
    const end = start + (header % STORED_BLOCK);
    requireBytes(input, end);
    total += header >= STORED_BLOCK ? end - start : measure(input, start, end);
    position = end + (flags & Flag.blockChecksums ? 4 : 0);
  }
  const frameBytes = position + 4 + (flags & Flag.contentChecksum ? 4 : 0);
  if (frameBytes !== input.length) throw new Error(`the frame takes ${frameBytes} bytes, not ${input.length}`);
  return total;
}

/** The library verifies checksums but has no output bound, so the frame is measured first. */
export async function decompress(input: Buffer, maxBytes: number): Promise<Buffer> {
  const mostBytes = measureFrame(input, mostBlockBytes);
  if (mostBytes > maxBytes && measureFrame(input, exactBlockBytes) > maxBytes) throw tooLarge(maxBytes);
  return mostBytes > MAX_INLINE_BYTES ? lz4.decompressFrame(input) : paced(lz4.decompressFrameSync(input));
}

function isOnePlainBlock(frame: Buffer): boolean {
  const blockBytes = frame.length - MIN_HEADER_BYTES - BLOCK_FRAMING_BYTES;
  const isPlain = frame.readUIntBE(4, 3) === PLAIN_DESCRIPTOR && blockBytes <= PLAIN_BLOCK_BYTES;
  return isPlain && frame.readUInt32LE(MIN_HEADER_BYTES) === blockBytes;
}

/** The library's block call allocates once where its frame call does so many times, so it is used where it can be. */
export function loadPeek(): Peek {
  const scratch = Buffer.allocUnsafeSlow(MIN_HEADER_BYTES + BLOCK_FRAMING_BYTES + PLAIN_BLOCK_BYTES);
  return (input) => {
    const mostBytes = measureFrame(input, mostBlockBytes);
    if (mostBytes > MAX_PEEK_BYTES) return undefined;
    if (!isOnePlainBlock(input)) return lz4.decompressFrameSync(input);
    copyBytes(input, scratch, 0);
    // The call wants the output's capacity where a frame has the block's size.
    scratch.writeUInt32LE(mostBytes, MIN_HEADER_BYTES);
    return lz4.uncompressSync(scratch.subarray(MIN_HEADER_BYTES, input.length - 4));
  };
}

/** Makes one frame of independent blocks. */
export async function compress(input: Buffer): Promise<Buffer> {
  return input.length > MAX_INLINE_BYTES ? lz4.compressFrame(input) : lz4.compressFrameSync(input);
}
