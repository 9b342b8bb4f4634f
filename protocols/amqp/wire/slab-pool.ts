import { ByteArea } from '../../../storage/byte-span.ts';

export const SLAB_BYTES = 128 * 1024;
/** 4 MiB, for all connections together. */
const MAX_SPARE_SLABS = 32;

/** V8 collects the whole heap after every few dozen megabytes of fresh buffers, so output reuses its large ones. */
const spareSlabs: ByteArea[] = [];

/** Holds whatever its last user left. A slab that is never given back is ordinary garbage. */
export function takeSlab(): ByteArea {
  return spareSlabs.pop() ?? new ByteArea(Buffer.allocUnsafeSlow(SLAB_BYTES));
}

/** Nothing may read these slabs afterwards. */
export function giveBackSlabs(slabs: readonly ByteArea[]): void {
  for (const slab of slabs) if (spareSlabs.length < MAX_SPARE_SLABS) spareSlabs.push(slab);
}
