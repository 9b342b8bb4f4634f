/**
 * The states of a classic group, under Kafka's names, and what a member of the current generation is told in each:
 *
 * | State               | JoinGroup                   | SyncGroup      | Heartbeat | OffsetCommit |
 * |---------------------|-----------------------------|----------------|-----------|--------------|
 * | Empty               | starts a rebalance          | -              | -         | outsiders'   |
 * | PreparingRebalance  | parked                      | rejoin         | rejoin    | accepted     |
 * | CompletingRebalance | repeated, or a rebalance    | parked         | accepted  | rejoin       |
 * | Stable              | repeated, or a rebalance    | its assignment | accepted  | accepted     |
 *
 * "Rejoin" is REBALANCE_IN_PROGRESS. A Dead group has been taken out of service and gets no requests.
 */
export type ClassicState = 'Empty' | 'PreparingRebalance' | 'CompletingRebalance' | 'Stable' | 'Dead';

export const NEXT_STATES: Readonly<Record<ClassicState, readonly ClassicState[]>> = {
  Empty: ['PreparingRebalance', 'Dead'],
  PreparingRebalance: ['CompletingRebalance', 'Empty', 'Dead'],
  CompletingRebalance: ['Stable', 'PreparingRebalance', 'Dead'],
  Stable: ['PreparingRebalance', 'Dead'],
  Dead: [],
};
