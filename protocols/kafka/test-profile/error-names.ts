import { ErrorCode } from '../error-codes.ts';

/** What other brokers send and this one never does, and the other names that clients have for what it does send. */
const MORE_NAMES = {
  Unknown: ErrorCode.UnknownServerError,
  NotLeaderForPartition: ErrorCode.NotLeaderOrFollower,
  GroupLoadInProgress: ErrorCode.CoordinatorLoadInProgress,
  GroupCoordinatorNotAvailable: ErrorCode.CoordinatorNotAvailable,
  NotCoordinatorForGroup: ErrorCode.NotCoordinator,
  InvalidTopicException: ErrorCode.InvalidTopic,
  BrokerNotAvailable: 8,
  ReplicaNotAvailable: 9,
  NetworkException: 13,
  NotEnoughReplicasAfterAppend: 20,
  DuplicateSequenceNumber: 46,
  UnknownProducerId: 59,
  TopicDeletionDisabled: 73,
  OffsetNotAvailable: 78,
  ThrottlingQuotaExceeded: 89,
  TransactionAbortable: 120,
  RebootstrapRequired: 129,
};

const MAX_CODE = 2 ** 15 - 1;

const plain = (name: string): string => name.replaceAll('_', '').toLowerCase();

const CODES: ReadonlyMap<string, number> = new Map(
  Object.entries({ ...ErrorCode, ...MORE_NAMES }).map(([name, code]) => [plain(name), code]),
);

/** Takes a number, or a name such as `NOT_LEADER_OR_FOLLOWER` in any letter case. Undefined if that is no error. */
export function errorCodeOf(given: string | number | undefined): ErrorCode | undefined {
  const code = CODES.get(plain(String(given))) ?? Number(given);
  const isError = Number.isInteger(code) && code >= -1 && code <= MAX_CODE && code !== ErrorCode.None;
  return isError ? (code as ErrorCode) : undefined;
}
