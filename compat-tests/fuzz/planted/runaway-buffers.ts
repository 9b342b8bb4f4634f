import { faultyTarget } from './faulty.ts';

export const open = faultyTarget(() => {
  const kept: Buffer[] = [];
  // Bounded, so that a fuzzer that has lost its cap fails the test and spares the machine.
  while (kept.length < 1024) kept.push(Buffer.alloc(2 ** 20, 1));
});
