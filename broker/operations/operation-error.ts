/** `busy` means that consumers are in the way, and `unavailable` that a later try may work. */
export type OperationErrorCode = 'invalid' | 'forbidden' | 'not_found' | 'exists' | 'busy' | 'unavailable';

/** A refusal of an operator's request. The message says why, and is fit to show. */
export class OperationError extends Error {
  override readonly name = 'OperationError';
  readonly code: OperationErrorCode;

  constructor(code: OperationErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}
