type LogMethod = (fields: object, message: string) => void;

/**
 * The part of pino that the broker uses. Text that a client chose goes in `fields`, where it is escaped, and never in
 * `message`. An error goes in the field `err`.
 */
export interface Logger {
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
  child(fields: object): Logger;
}
