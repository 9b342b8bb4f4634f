import { ErrorCode } from '../../../../protocols/kafka/error-codes.ts';
import { isPassing } from '../../../../protocols/kafka/produce/sent-batch.ts';

/** Kafka sends these, and Headrace does not. */
const KAFKA_ONLY = { ReplicaNotAvailable: 9, NetworkException: 13, OffsetNotAvailable: 78 } as const;

const PASSING: ReadonlySet<number> = new Set([
  ...Object.values(KAFKA_ONLY),
  ErrorCode.CoordinatorLoadInProgress,
  ErrorCode.CoordinatorNotAvailable,
  ErrorCode.NotCoordinator,
  ErrorCode.NotController,
  ErrorCode.ConcurrentTransactions,
  ErrorCode.FencedLeaderEpoch,
  ErrorCode.UnknownLeaderEpoch,
  ErrorCode.UnstableOffsetCommit,
]);
const REFUSED: ReadonlySet<number> = new Set([
  ErrorCode.TopicAuthorizationFailed,
  ErrorCode.GroupAuthorizationFailed,
  ErrorCode.ClusterAuthorizationFailed,
  ErrorCode.TransactionalIdAuthorizationFailed,
  ErrorCode.UnsupportedSaslMechanism,
  ErrorCode.IllegalSaslState,
  ErrorCode.SaslAuthenticationFailed,
]);
const NAMES = new Map<number, string>(
  Object.entries({ ...ErrorCode, ...KAFKA_ONLY }).map(([name, code]) => [
    code,
    name.replaceAll(/\B[A-Z]/g, '_$&').toUpperCase(),
  ]),
);

/** Only what is `unreachable` is worth another try. */
export type FailureKind = 'unreachable' | 'refused' | 'conflict' | 'usage' | 'failure';

/** Something that the operator can mend, in one line. */
export class CopyFailure extends Error {
  override readonly name = 'CopyFailure';
  readonly kind: FailureKind;
  /** Kafka's error code, if a broker sent one. */
  readonly code: number | undefined;

  constructor(kind: FailureKind, message: string, code?: number) {
    super(message);
    this.kind = kind;
    this.code = code;
  }
}

export interface Status {
  readonly errorCode: number;
  readonly errorMessage?: string | null;
}

function kindOf(code: number): FailureKind {
  if (isPassing(code) || PASSING.has(code)) return 'unreachable';
  return REFUSED.has(code) ? 'refused' : 'failure';
}

/** `action` completes "could not". */
export function failureOf({ errorCode, errorMessage }: Status, action: string): CopyFailure | undefined {
  if (errorCode === ErrorCode.None) return undefined;
  const reason = `${NAMES.get(errorCode) ?? `error ${errorCode}`}${errorMessage ? ` (${errorMessage})` : ''}`;
  return new CopyFailure(kindOf(errorCode), `could not ${action}: ${reason}`, errorCode);
}

export function check(status: Status, action: string): void {
  const failure = failureOf(status, action);
  if (failure) throw failure;
}

export function isWorthRetrying(error: unknown): error is CopyFailure {
  return error instanceof CopyFailure && error.kind === 'unreachable';
}

/** For `catch`, where one item's failure must not end the work on the others. */
export function asOutcome(error: unknown): CopyFailure {
  if (error instanceof CopyFailure && error.kind !== 'unreachable') return error;
  throw error;
}
