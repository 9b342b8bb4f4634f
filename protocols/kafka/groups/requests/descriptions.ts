export const OPERATIONS_NOT_ASKED = -(2 ** 31);

/** Kafka's numbers for the operations on a group. Every client may do them all. */
const GROUP_OPERATIONS = { read: 3, delete: 6, describe: 8, describeConfigs: 10, alterConfigs: 11 } as const;
const ALL_GROUP_OPERATIONS = Object.values(GROUP_OPERATIONS).reduce((bits, operation) => bits | (1 << operation), 0);

export function authorizedOperations(isAsked: boolean): number {
  return isAsked ? ALL_GROUP_OPERATIONS : OPERATIONS_NOT_ASKED;
}

/** As Java prints an address that has no name, which is what tools expect. */
export function describedHost(address: string): string {
  return `/${address}`;
}
