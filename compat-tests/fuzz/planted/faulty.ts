import type { OpenTarget } from '../target.ts';

/** A parser of one field, with a fault where a mutation sets the top bit of the first byte. */
export function faultyTarget(fault: () => unknown): OpenTarget {
  return () => ({
    samples: [Buffer.from('\0sample')],
    parse: (input) => ((input[0] ?? 0) >= 0x80 ? fault() : input.length === 7),
    isRefusal: () => false,
  });
}
