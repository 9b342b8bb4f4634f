import { faultyTarget } from './faulty.ts';

export const open = faultyTarget(() => Buffer.alloc(1).readInt32BE());
