import { createRequire } from 'node:module';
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

/** CRC-32C in hardware. Pass an earlier result as `seed` to continue it. A call costs about as much as 1 KiB of input. */
export const crc32c: (bytes: Buffer, seed?: number) => number = addon?.crc32c ?? portableCrc(CASTAGNOLI);

/** The CRC-32 of zlib, which has another polynomial. */
export const crc32: (bytes: Buffer) => number = addon?.crc32 ?? portableCrc(ZLIB);
