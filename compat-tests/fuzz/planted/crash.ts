import { faultyTarget } from './faulty.ts';

export const open = faultyTarget(() => process.kill(process.pid, 'SIGKILL'));
