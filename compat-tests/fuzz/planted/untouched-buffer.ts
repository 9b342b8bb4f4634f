import { faultyTarget } from './faulty.ts';

export const open = faultyTarget(() => Buffer.allocUnsafe(2 ** 30));
