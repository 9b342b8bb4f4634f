import { requireBytes } from './decompressor.ts';

const FRAME_MAGIC = 0xfd2fb528;
/** The low four bits of a skippable frame's magic are free. */
const SKIPPABLE_MAGIC = 0x184d2a50;
const Descriptor = { dictionaryMask: 0x03, checksum: 0x04, singleSegment: 0x20 } as const;
const BlockType = { repeatedByte: 1, compressed: 2 } as const;
const BLOCK_HEADER_BYTES = 3;
const MAX_BLOCK_BYTES = 128 * 1024;
/** Consumers decode as a stream, which by default refuses a window above 2^27 bytes. */
const MAX_WINDOW_EXPONENT = 27;

/** What a frame's headers say about the size of its content. */
interface Extent {
  readonly end: number;
  readonly leastBytes: number;
  readonly mostBytes: number;
}

function readContentSize(input: Buffer, position: number, fieldBytes: number): number {
  requireBytes(input, position + fieldBytes);
  if (fieldBytes === 8) return Number(input.readBigUInt64LE(position));
  return input.readUIntLE(position, fieldBytes) + (fieldBytes === 2 ? 256 : 0);
}

function measureBlocks(input: Buffer, start: number): Extent {
  let end = start;
  let leastBytes = 0;
  let mostBytes = 0;
  for (let last = false; !last; ) {
    requireBytes(input, end + BLOCK_HEADER_BYTES);
    const header = input.readUIntLE(end, BLOCK_HEADER_BYTES);
    const type = (header >> 1) & 3;
    const size = header >> 3;
    last = (header & 1) === 1;
    end += BLOCK_HEADER_BYTES + (type === BlockType.repeatedByte ? 1 : size);
    leastBytes += type === BlockType.compressed ? 0 : size;
    mostBytes += type === BlockType.compressed ? MAX_BLOCK_BYTES : size;
  }
  return { end, leastBytes, mostBytes };
}

function measureFrame(input: Buffer, start: number): Extent {
  requireBytes(input, start + 8);
  const magic = input.readUInt32LE(start);
  if (magic >>> 4 === SKIPPABLE_MAGIC >>> 4) {
    return { end: start + 8 + input.readUInt32LE(start + 4), leastBytes: 0, mostBytes: 0 };
  }
  if (magic !== FRAME_MAGIC) throw new Error('the data is not a frame');
  const descriptor = input.readUInt8(start + 4);
  const hasWindow = (descriptor & Descriptor.singleSegment) === 0;
  if (hasWindow && 10 + (input.readUInt8(start + 5) >> 3) > MAX_WINDOW_EXPONENT) {
    throw new Error('the frame needs a larger window than consumers allow');
  }
  const dictionaryIdBytes = (1 << (descriptor & Descriptor.dictionaryMask)) >> 1;
  const sizePosition = start + 5 + Number(hasWindow) + dictionaryIdBytes;
  const sizeBytes = descriptor >> 6 === 0 ? Number(!hasWindow) : 1 << (descriptor >> 6);
  const blocks = measureBlocks(input, sizePosition + sizeBytes);
  const end = blocks.end + (descriptor & Descriptor.checksum ? 4 : 0);
  if (sizeBytes === 0) return { ...blocks, end };
  const declaredBytes = readContentSize(input, sizePosition, sizeBytes);
  if (declaredBytes > blocks.mostBytes) throw new Error('the frame declares more bytes than it could hold');
  return { end, leastBytes: declaredBytes, mostBytes: declaredBytes };
}

/** Checks that `input` is nothing but whole frames that consumers can read. */
export function measureFrames(input: Buffer): Extent {
  let leastBytes = 0;
  let mostBytes = 0;
  let position = 0;
  do {
    const frame = measureFrame(input, position);
    leastBytes += frame.leastBytes;
    mostBytes += frame.mostBytes;
    position = frame.end;
  } while (position < input.length);
  requireBytes(input, position);
  return { end: position, leastBytes, mostBytes };
}
