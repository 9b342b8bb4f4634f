import { isStorageError } from '../../../storage/errors.ts';

export const REPLY_CODES = {
  CONNECTION_FORCED: 320,
  ACCESS_REFUSED: 403,
  NOT_FOUND: 404,
  RESOURCE_LOCKED: 405,
  PRECONDITION_FAILED: 406,
  FRAME_ERROR: 501,
  COMMAND_INVALID: 503,
  CHANNEL_ERROR: 504,
  UNEXPECTED_FRAME: 505,
  RESOURCE_ERROR: 506,
  NOT_ALLOWED: 530,
  NOT_IMPLEMENTED: 540,
  INTERNAL_ERROR: 541,
} as const;

export type ReplyName = keyof typeof REPLY_CODES;

const MAX_REPLY_TEXT_BYTES = 255;
const ELLIPSIS = '...';

/** The method that a close frame blames. */
export interface MethodId {
  readonly classId: number;
  readonly methodId: number;
}

export const NO_METHOD: MethodId = { classId: 0, methodId: 0 };

function shorten(text: string): string {
  if (Buffer.byteLength(text) <= MAX_REPLY_TEXT_BYTES) return text;
  const room = Buffer.alloc(MAX_REPLY_TEXT_BYTES - ELLIPSIS.length);
  // `write` leaves out a character that does not fit whole.
  return room.toString('utf8', 0, room.write(text)) + ELLIPSIS;
}

/** A refusal that reaches the client in `channel.close` or `connection.close`. The message is the reply text. */
export class AmqpError extends Error {
  override readonly name = 'AmqpError';
  readonly replyName: ReplyName;

  constructor(replyName: ReplyName, detail: string, options?: ErrorOptions) {
    super(shorten(`${replyName} - ${detail}`), options);
    this.replyName = replyName;
  }

  get replyCode(): number {
    return REPLY_CODES[this.replyName];
  }

  /** The specification's soft errors, which leave the connection open. */
  get endsOnlyChannel(): boolean {
    return this.replyCode >= 400 && this.replyCode < 500;
  }

  closeFields({ classId, methodId }: MethodId): MethodId & { replyCode: number; replyText: string } {
    return { replyCode: this.replyCode, replyText: this.message, classId, methodId };
  }
}

/** Short of a change of owner or a full disk, anything else that was thrown is the broker's fault, and its details are for the log alone. */
export function asAmqpError(error: unknown): AmqpError {
  if (error instanceof AmqpError) return error;
  if (isStorageError(error, 'NOT_OWNER') || isStorageError(error, 'FENCED')) return hostHasLeft();
  if (isStorageError(error, 'FULL')) {
    return new AmqpError('RESOURCE_ERROR', 'the broker is out of disk space', { cause: error });
  }
  return new AmqpError('INTERNAL_ERROR', "the broker could not do this; see the broker's log", { cause: error });
}

export function hostHasLeft(): AmqpError {
  return new AmqpError('CONNECTION_FORCED', 'the vhost has left this broker');
}

export function preconditionFailed(detail: string): AmqpError {
  return new AmqpError('PRECONDITION_FAILED', detail);
}

export function malformed(detail: string): AmqpError {
  return new AmqpError('FRAME_ERROR', detail);
}
