import { Refusal, type ServerErrorName } from '../../protocols/native/wire/errors.ts';

export type ClientErrorCode =
  /** What the broker answered. */
  | ServerErrorName
  /** The broker could not be reached, or the connection was lost. */
  | 'Disconnected'
  | 'Timeout'
  /** The client, producer or consumer was closed. */
  | 'Closed'
  | 'QueueFull'
  | 'MessageTooLarge'
  | 'InvalidArgument';

export class ClientError extends Error {
  override readonly name = 'ClientError';
  readonly code: ClientErrorCode;

  constructor(code: ClientErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: ClientErrorCode[]): error is ClientError {
  return error instanceof ClientError && codes.includes(error.code);
}

export function asClientError(error: unknown): ClientError {
  if (error instanceof ClientError) return error;
  return new ClientError(error instanceof Refusal ? error.code : 'UnknownError', (error as Error).message, {
    cause: error,
  });
}

/** The longest delay that a timer takes, and the most permits that a broker counts. */
const MAX_OPTION = 2 ** 31 - 1;

export function wholeNumber(name: string, value: number, min: number, max = MAX_OPTION): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new ClientError('InvalidArgument', `${name} must be a whole number from ${min} to ${max}, not ${value}`);
}

export function oneOf<T>(name: string, choices: Readonly<Record<string, T>>, chosen: string): T {
  if (Object.hasOwn(choices, chosen)) return choices[chosen] as T;
  throw new ClientError('InvalidArgument', `${name} must be one of ${Object.keys(choices).join(', ')}, not ${chosen}`);
}
