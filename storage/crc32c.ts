import { createRequire } from 'node:module';

const native = createRequire(import.meta.url)('@node-rs/crc32') as typeof import('@node-rs/crc32');

/** CRC-32C in hardware. Pass an earlier result as `seed` to continue it. A call costs about as much as 1 KiB of input. */
export const crc32c: (bytes: Buffer, seed?: number) => number = native.crc32c;

/** The CRC-32 of zlib, which has another polynomial. */
export const crc32: (bytes: Buffer) => number = native.crc32;
