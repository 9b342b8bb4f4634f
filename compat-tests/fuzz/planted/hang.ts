import { faultyTarget } from './faulty.ts';

export const open = faultyTarget(() => {
  for (;;);
});
