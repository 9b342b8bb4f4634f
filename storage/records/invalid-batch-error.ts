export type InvalidBatchReason =
  /** The bytes were damaged: a wrong length or checksum, or compressed data that does not decode. */
  | 'corrupt'
  /** The bytes arrived as sent, and break a rule. */
  | 'invalid'
  | 'unsupported-magic'
  | 'unsupported-codec'
  /** The records decompress to more than the limit. */
  | 'too-large'
  /** A record's timestamp is too far ahead. */
  | 'timestamp';

export class InvalidBatchError extends Error {
  override readonly name = 'InvalidBatchError';
  readonly reason: InvalidBatchReason;

  constructor(reason: InvalidBatchReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

export function invalid(message: string): InvalidBatchError {
  return new InvalidBatchError('invalid', message);
}

export function tooMany(items: string, limit: number): InvalidBatchError {
  return new InvalidBatchError('too-large', `the batch has more than ${limit} ${items}`);
}
