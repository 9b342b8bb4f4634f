export const ServerError = {
  UnknownError: 0,
  MetadataError: 1,
  PersistenceError: 2,
  AuthenticationError: 3,
  AuthorizationError: 4,
  ConsumerBusy: 5,
  ServiceNotReady: 6,
  ProducerBlockedQuotaExceededError: 7,
  ProducerBlockedQuotaExceededException: 8,
  ChecksumError: 9,
  UnsupportedVersionError: 10,
  TopicNotFound: 11,
  SubscriptionNotFound: 12,
  ConsumerNotFound: 13,
  TooManyRequests: 14,
  TopicTerminatedError: 15,
  ProducerBusy: 16,
  InvalidTopicName: 17,
  IncompatibleSchema: 18,
  ConsumerAssignError: 19,
  TransactionCoordinatorNotFound: 20,
  InvalidTxnStatus: 21,
  NotAllowedError: 22,
  TransactionConflict: 23,
  TransactionNotFound: 24,
  ProducerFenced: 25,
} as const;

export type ServerErrorName = keyof typeof ServerError;

export function serverErrorName(code: number): ServerErrorName {
  return (Object.keys(ServerError) as ServerErrorName[]).find((name) => ServerError[name] === code) ?? 'UnknownError';
}

/** Thrown by a command's handler. The connection logs it and answers in the form that the command calls for. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly code: ServerErrorName;

  constructor(code: ServerErrorName, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The peer sent something that has no error reply, so the connection ends. */
export class ProtocolError extends Error {
  override readonly name = 'ProtocolError';
}
