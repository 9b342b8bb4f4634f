import { ByteArea } from '../../../storage/byte-span.ts';
import { Reader } from './reader.ts';

/** Before the address come the class, the method and a reserved short. After it comes one byte of flags. */
export const PUBLISH_HEAD_BYTES = 6;
export const PUBLISH_TAIL_BYTES = 1;

const SLOT_BITS = 10;
const SLOT_BYTES = 128;
/** Odd, with its bits well mixed: the golden ratio's share of 2^32. */
const HASH_FACTOR = 0x9e3779b1;

export interface PublishMethod {
  readonly exchange: string;
  readonly routingKey: string;
  readonly mandatory: boolean;
  readonly immediate: boolean;
}

function decode(buffer: Buffer, start: number, end: number): PublishMethod {
  const reader = new Reader(buffer, start, end);
  reader.skip(PUBLISH_HEAD_BYTES);
  const exchange = reader.looseShortString();
  const routingKey = reader.looseShortString();
  const bits = reader.uint8();
  reader.expectEnd();
  return { exchange, routingKey, mandatory: (bits & 1) !== 0, immediate: (bits & 2) !== 0 };
}

/** The payload is at least a word long. Its last word may overlap the one before. */
function slotOf({ words }: ByteArea, start: number, end: number): number {
  let hash = Math.imul(words.getInt32(end - 4, true), HASH_FACTOR);
  for (let position = start; position < end - 4; position += 4)
    hash = Math.imul(hash ^ (hash >>> 15) ^ words.getInt32(position, true), HASH_FACTOR);
  return hash >>> (32 - SLOT_BITS);
}

/**
 * Decodes `basic.publish`. Publishers use the same addresses again and again, and making their strings costs more than
 * routing does, so recent ones are remembered: 1,024 of up to 128 bytes, each in the one slot that its hash names.
 */
export class PublishDecoder {
  readonly #payloads = new ByteArea(Buffer.allocUnsafeSlow(SLOT_BYTES << SLOT_BITS));
  readonly #lengths = new Uint8Array(1 << SLOT_BITS);
  readonly #methods = new Array<PublishMethod | undefined>(1 << SLOT_BITS).fill(undefined);

  /** `start..end` is the payload of a method frame that begins with this method's number. */
  decode(area: ByteArea, start: number, end: number): PublishMethod {
    if (end - start > SLOT_BYTES) return decode(area.bytes, start, end);
    const slot = slotOf(area, start, end);
    const known = this.#lengths[slot] === end - start ? this.#methods[slot] : undefined;
    if (known && area.matches(this.#payloads, slot * SLOT_BYTES, start, end)) return known;
    const method = decode(area.bytes, start, end);
    area.copyTo(this.#payloads, slot * SLOT_BYTES, start, end);
    this.#lengths[slot] = end - start;
    this.#methods[slot] = method;
    return method;
  }
}
