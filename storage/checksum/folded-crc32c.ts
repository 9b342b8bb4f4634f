/**
 * CRC-32C of long inputs by XOR alone. A CRC is a remainder, so subtracting any multiple of the generator leaves it as
 * it is, and x^209 + x^144 + x^54 + x^39 + x^14 + 1 is a multiple with few terms. So is its 32nd power, whose exponents
 * count 4-byte words. Dividing by that leaves a short remainder with the same CRC as the input.
 */
import { assembleXorKernel, ROUND_BYTES } from './xor-kernel.ts';

export type Crc = (bytes: Buffer, seed?: number) => number;

const DEGREE = 209;
const LOWER_EXPONENTS = [144, 54, 39, 14, 0];
const WORD_BYTES = 4;
/** Each byte of the quotient is XORed into bytes up to this far after it. */
const REACH_BYTES = DEGREE * WORD_BYTES;
const REMAINDER_BYTES = Math.ceil(REACH_BYTES / ROUND_BYTES) * ROUND_BYTES;

/** Inputs are taken in pieces that stay in the processor's first cache. Each is placed to end at `PIECE_END`. */
const MAX_PIECE_BYTES = 20 * 1024;
const PIECE_END = REMAINDER_BYTES + ROUND_BYTES + MAX_PIECE_BYTES;
const QUOTIENT_END = PIECE_END - REMAINDER_BYTES;
/** A shorter input gains less than the fixed steps cost. */
export const MIN_FOLDED_BYTES = 3 * 1024;
/** Seeds are given inverted, so this starts a CRC from zero, to which leading zeros make no difference. */
const ZERO_STATE = 0xffffffff;

/** Speeds up `plain`, which still sees short inputs and remainders. Undefined where there is no WebAssembly. */
export function foldedCrc32c(plain: Crc): Crc | undefined {
  const kernel = assembleXorKernel(LOWER_EXPONENTS.map((exponent) => exponent * WORD_BYTES));
  if (!kernel) return undefined;
  const { memory, run } = kernel;
  const remainder = memory.subarray(PIECE_END, PIECE_END + REMAINDER_BYTES);
  // Buffer's own `fill` checks its arguments and calls into C++, which takes longer than the filling.
  const page = new Uint8Array(memory.buffer);
  const words = new DataView(memory.buffer);

  const foldPiece = (piece: Uint8Array, seed: number): number => {
    const start = PIECE_END - piece.length;
    const alignedStart = start - (start % ROUND_BYTES);
    page.fill(0, alignedStart - REACH_BYTES, start);
    // Unlike `set` and `copy`, this is as quick from memory that threads share.
    memory.fill(piece, start, PIECE_END);
    words.setInt32(start, words.getInt32(start, true) ^ ~seed, true);
    // The remainder takes from the quotient but gives nothing, so it moves aside and leaves zeros in its place.
    page.copyWithin(PIECE_END, QUOTIENT_END, PIECE_END);
    page.fill(0, QUOTIENT_END, PIECE_END);
    run(alignedStart, alignedStart - REACH_BYTES, QUOTIENT_END);
    run(PIECE_END, QUOTIENT_END - REACH_BYTES, PIECE_END + REMAINDER_BYTES);
    return plain(remainder, ZERO_STATE);
  };

  return (bytes, seed = 0) => {
    if (bytes.length < MIN_FOLDED_BYTES) return plain(bytes, seed);
    if (bytes.length <= MAX_PIECE_BYTES) return foldPiece(bytes, seed);
    const pieceBytes = Math.ceil(bytes.length / Math.ceil(bytes.length / MAX_PIECE_BYTES));
    let crc = seed;
    for (let start = 0; start < bytes.length; start += pieceBytes) {
      const piece = bytes.subarray(start, start + pieceBytes);
      crc = piece.length < MIN_FOLDED_BYTES ? plain(piece, crc) : foldPiece(piece, crc);
    }
    return crc;
  };
}
