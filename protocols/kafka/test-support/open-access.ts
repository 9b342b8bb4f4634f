/** For rigs that call handlers without a broker: what a context and its broker need to let every request through. */
export const OPEN_ACCESS = { may: () => true, mayWriteSomeTopic: () => true, isUnrestricted: () => true };
export const TESTER = { name: 'tester' };
