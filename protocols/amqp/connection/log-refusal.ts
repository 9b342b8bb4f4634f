import type { Logger } from '../../../storage/logger.ts';
import type { AmqpError } from '../wire/errors.ts';

/** A client's mistake is a warning, and the broker's own failure an error with its cause. */
export function logRefusal(logger: Logger, error: AmqpError, fields: object, message: string): void {
  const described = { ...fields, replyCode: error.replyCode, reason: error.message };
  if (error.cause !== undefined) logger.error({ ...described, err: error.cause }, message);
  else logger.warn(described, message);
}
