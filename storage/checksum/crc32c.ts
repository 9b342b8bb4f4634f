import { createRequire } from 'node:module';
import { type Crc, foldedCrc32c, MIN_FOLDED_BYTES } from './folded-crc32c.ts';
import { CASTAGNOLI, portableCrc, ZLIB } from './portable-crc.ts';

function loadAddon(): typeof import('@node-rs/crc32') | undefined {
  try {
    return createRequire(import.meta.url)('@node-rs/crc32');
  } catch {
    // The client has to run where addons cannot. The results are the same, only slower.
    return undefined;
  }
}

const addon = loadAddon();

const portable = portableCrc(CASTAGNOLI);
const plain: Crc = addon?.crc32c ?? portable;
let folded: Crc | undefined;

/** A call into the addon costs as much as this many bytes do in JavaScript. */
const MIN_ADDON_BYTES = 96;

/** Pass an earlier result as `seed` to continue it. */
export function crc32c(bytes: Buffer, seed = 0): number {
  if (bytes.length < MIN_ADDON_BYTES) return portable(bytes, seed);
  if (bytes.length < MIN_FOLDED_BYTES) return plain(bytes, seed);
  folded ??= foldedCrc32c(plain) ?? plain;
  return folded(bytes, seed);
}

/** Spares a short range its view, which would cost more than the checksum. */
export function crc32cOfRange(bytes: Buffer, start: number, end: number, seed = 0): number {
  return end - start < MIN_ADDON_BYTES ? portable(bytes, seed, start, end) : crc32c(bytes.subarray(start, end), seed);
}

/** The CRC-32 of zlib, which has another polynomial. */
export const crc32: (bytes: Buffer) => number = addon?.crc32 ?? portableCrc(ZLIB);
