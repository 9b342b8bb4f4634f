import { InvalidAclError } from '../../broker/acls/acls.ts';
import { asOperationError, OperationError, type OperationErrorCode } from '../../broker/operations/operation-error.ts';
import { TooManyLoginsError } from '../../broker/users/hashing-queue.ts';
import { InvalidUserError } from '../../broker/users/users.ts';
import { HttpError } from '../../protocols/http.ts';

const STATUSES: Record<OperationErrorCode, number> = {
  invalid: 400,
  forbidden: 403,
  not_found: 404,
  exists: 409,
  busy: 409,
  unavailable: 503,
};

/** What the code that is shared with the management API calls the same refusals. */
const SHARED_CODES: Readonly<Record<string, OperationErrorCode>> = {
  bad_request: 'invalid',
  service_unavailable: 'unavailable',
};

function codeOf(error: Error): OperationErrorCode | undefined {
  if (error instanceof OperationError) return error.code;
  if (error instanceof HttpError) return SHARED_CODES[error.code];
  if (error instanceof InvalidUserError || error instanceof InvalidAclError) return 'invalid';
  return error instanceof TooManyLoginsError ? 'unavailable' : undefined;
}

/** Turns a refusal from the rest of the broker into this API's answer. Faults stay as they are. */
export function asHttpError(thrown: unknown): unknown {
  const error = asOperationError(thrown);
  const code = error instanceof Error && codeOf(error);
  if (!code) return error;
  return new HttpError(STATUSES[code], code, error.message, code === 'unavailable' ? { 'retry-after': '1' } : {});
}

export const invalid = (reason: string): OperationError => new OperationError('invalid', reason);
export const forbidden = (reason: string): OperationError => new OperationError('forbidden', reason);
export const notFound = (reason: string): OperationError => new OperationError('not_found', reason);

/** For a `catch` where an answer is still of use without the part that cannot be had now. */
export function unlessUnavailable(thrown: unknown): undefined {
  const error = asOperationError(thrown);
  if (error instanceof OperationError && error.code === 'unavailable') return undefined;
  throw thrown;
}
