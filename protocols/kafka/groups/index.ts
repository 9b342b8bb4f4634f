import type { BrokerView } from '../../handler.ts';
import type { RequestHandler } from '../request-handler.ts';
import type { TransactionalOffsets, TransactionGate } from '../transaction-seams.ts';
import { Coordinator } from './coordinator.ts';
import { DEFAULT_GROUP_LIMITS, type GroupLimits } from './limits.ts';
import { transactionalOffsets } from './offsets/transactional-offsets.ts';
import { consumerGroupDescribeHandler } from './requests/consumer-group-describe.ts';
import { consumerGroupHeartbeatHandler } from './requests/consumer-group-heartbeat.ts';
import { deleteGroupsHandler } from './requests/delete-groups.ts';
import { describeGroupsHandler } from './requests/describe-groups.ts';
import { findCoordinatorHandler } from './requests/find-coordinator.ts';
import { heartbeatHandler } from './requests/heartbeat.ts';
import { joinGroupHandler } from './requests/join-group.ts';
import { leaveGroupHandler } from './requests/leave-group.ts';
import { listGroupsHandler } from './requests/list-groups.ts';
import { offsetCommitHandler } from './requests/offset-commit.ts';
import { offsetDeleteHandler } from './requests/offset-delete.ts';
import { offsetFetchHandler } from './requests/offset-fetch.ts';
import { syncGroupHandler } from './requests/sync-group.ts';
import { txnOffsetCommitHandler } from './requests/txn-offset-commit.ts';

export interface GroupsOptions {
  /** How long an empty group's first rebalance waits for more members. */
  readonly initialRebalanceDelayMs: number;
  readonly transactions: TransactionGate;
  readonly limits?: Partial<GroupLimits>;
}

export interface RunningGroups {
  readonly coordinator: Coordinator;
  readonly handlers: readonly RequestHandler[];
  readonly transactionalOffsets: TransactionalOffsets;
  /** Answers parked joins and syncs, cancels every timer, and waits for the writes under way. */
  stop(): Promise<void>;
}

const HANDLERS = [
  findCoordinatorHandler,
  joinGroupHandler,
  syncGroupHandler,
  heartbeatHandler,
  leaveGroupHandler,
  offsetCommitHandler,
  offsetFetchHandler,
  txnOffsetCommitHandler,
  listGroupsHandler,
  describeGroupsHandler,
  deleteGroupsHandler,
  offsetDeleteHandler,
  consumerGroupHeartbeatHandler,
  consumerGroupDescribeHandler,
];

/** Starts the coordinator of consumer groups and their offsets. Nothing is read from storage until it is needed. */
export async function startGroups(broker: BrokerView, options: GroupsOptions): Promise<RunningGroups> {
  const limits = { ...DEFAULT_GROUP_LIMITS, ...options.limits };
  const coordinator = new Coordinator(broker, { initialRebalanceDelayMs: options.initialRebalanceDelayMs, limits });
  return {
    coordinator,
    handlers: HANDLERS.map((handlerFor) => handlerFor(coordinator, options.transactions)),
    transactionalOffsets: transactionalOffsets(coordinator),
    stop: () => coordinator.stop(),
  };
}
