import { createRequire } from 'node:module';
import { MAX_INLINE_BYTES, paced, requireBytes, tooLarge } from './decompressor.ts';

const snappy = createRequire(import.meta.url)('snappy') as typeof import('snappy');

/** Java's framing: this magic and two version numbers, then blocks that each follow their length. */
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;
const XERIAL_VERSION = 1;
const MAX_SIZE_VARINT_BYTES = 5;
/** The densest element of a block makes 64 bytes out of 3. */
const MAX_EXPANSION = 22;

function hasXerialMagic(input: Buffer, position: number): boolean {
  return XERIAL_MAGIC.every((byte, index) => input[position + index] === byte);
}

function* blocksOf(input: Buffer): Generator<Buffer> {
  if (!hasXerialMagic(input, 0)) return yield input;
  for (let position = 0; position < input.length; ) {
    // Streams may be concatenated, each with its header.
    if (hasXerialMagic(input, position)) {
      position += XERIAL_HEADER_BYTES;
      requireBytes(input, position);
      continue;
    }
    requireBytes(input, position + 4);
    const start = position + 4;
    position = start + input.readUInt32BE(position);
    requireBytes(input, position);
    yield input.subarray(start, position);
  }
}

/** The library allocates what a block declares, and fails if the block holds anything else. */
function declaredBytes(block: Buffer): number {
  let size = 0;
  for (let index = 0; index < MAX_SIZE_VARINT_BYTES; index++) {
    requireBytes(block, index + 1);
    const byte = block.readUInt8(index);
    size += (byte & 0x7f) * 0x80 ** index;
    if (byte < 0x80 && size <= block.length * MAX_EXPANSION) return size;
    if (byte < 0x80) break;
  }
  throw new Error('a block declares more bytes than it could hold');
}

async function decompressBlock(block: Buffer): Promise<Buffer> {
  if (declaredBytes(block) > MAX_INLINE_BYTES) return (await snappy.uncompress(block, { asBuffer: true })) as Buffer;
  return paced(snappy.uncompressSync(block, { asBuffer: true }) as Buffer);
}

/** Reads one raw block, as librdkafka sends, or Java's framing. */
export async function decompress(input: Buffer, maxBytes: number): Promise<Buffer> {
  let totalBytes = 0;
  for (const block of blocksOf(input)) totalBytes += declaredBytes(block);
  if (totalBytes > maxBytes) throw tooLarge(maxBytes);
  if (!hasXerialMagic(input, 0)) return decompressBlock(input);
  const output = Buffer.allocUnsafe(totalBytes);
  let filled = 0;
  for (const block of blocksOf(input)) filled += (await decompressBlock(block)).copy(output, filled);
  return output.subarray(0, filled);
}

/** Makes Java's framing, which every client reads, around a single block. */
export async function compress(input: Buffer): Promise<Buffer> {
  const block = input.length > MAX_INLINE_BYTES ? await snappy.compress(input) : snappy.compressSync(input);
  const framing = Buffer.alloc(XERIAL_HEADER_BYTES + 4);
  XERIAL_MAGIC.copy(framing);
  framing.writeUInt32BE(XERIAL_VERSION, XERIAL_MAGIC.length);
  framing.writeUInt32BE(XERIAL_VERSION, XERIAL_MAGIC.length + 4);
  framing.writeUInt32BE(block.length, XERIAL_HEADER_BYTES);
  return Buffer.concat([framing, block]);
}
