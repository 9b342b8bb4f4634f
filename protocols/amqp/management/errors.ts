import { InvalidUserError } from '../../../broker/users/users.ts';
import { isStorageError } from '../../../storage/errors.ts';
import { badRequest, HttpError } from '../../http.ts';
import { AmqpError } from '../wire/errors.ts';

export { badRequest };

/** For a client that has logged in. RabbitMQ answers 401 here too. */
export function notAuthorised(reason: string): HttpError {
  return new HttpError(401, 'not_authorised', reason);
}

export function objectNotFound(): HttpError {
  return new HttpError(404, 'Object Not Found', 'Not Found');
}

/** What a change needs is missing, as opposed to what a path names. */
export function missing(reason: string): HttpError {
  return new HttpError(404, 'not_found', reason);
}

export function unavailable(reason: string): HttpError {
  return new HttpError(503, 'service_unavailable', reason, { 'retry-after': '1' });
}

export function found<T>(value: T | undefined): T {
  if (value === undefined) throw objectNotFound();
  return value;
}

/** Turns a refusal from the rest of the broker into RabbitMQ's answer. Faults stay as they are. */
export function asHttpError(error: unknown): unknown {
  if (error instanceof InvalidUserError) return badRequest(error.message);
  if (isStorageError(error, 'FULL')) return unavailable('the broker is out of disk space');
  if (!(error instanceof AmqpError) || error.replyName === 'INTERNAL_ERROR') return error;
  const detail = error.message.slice(`${error.replyName} - `.length);
  if (error.replyName === 'ACCESS_REFUSED') return notAuthorised(detail);
  return error.replyName === 'NOT_FOUND' ? missing(detail) : badRequest(detail);
}

/** Publishing and getting report a refusal as the channel's close that it would have been. */
export function asChannelClose(error: unknown): unknown {
  const isRefusal = error instanceof AmqpError && error.replyName !== 'INTERNAL_ERROR';
  return isRefusal ? badRequest(`${error.replyCode} ${error.message}`) : error;
}
