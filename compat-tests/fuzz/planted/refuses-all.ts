import type { OpenTarget } from '../target.ts';

const SAMPLE = Buffer.from('a checksum that nothing mends');

export const open: OpenTarget = () => ({
  samples: [SAMPLE],
  parse: (input) => input.equals(SAMPLE),
  isRefusal: () => false,
});
