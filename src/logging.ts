import { createRequire } from 'node:module';
import { TOKEN_SECRETS } from '../broker/tokens/tokens.ts';
import type { Logger } from '../storage/logger.ts';
import type { LogLevel } from './config/broker-options.ts';

const require = createRequire(import.meta.url);

/** Lines are dropped while this much waits for a reader that has stalled. */
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;

/** No secret is logged on purpose, but a refusal quotes what a client sent, which may be a URL with a login or a token. */
function withoutSecrets(line: string): string {
  return line.replace(/:\/\/[^\s"/]*@/g, '://***@').replace(TOKEN_SECRETS, '***');
}

/** Readable lines on a terminal, and JSON otherwise. */
export function createLogger(level: LogLevel, output: NodeJS.WriteStream): Logger {
  const pino = require('pino') as typeof import('pino');
  const format = output.isTTY ? readableFormat() : (line: string): string => line;
  const write = (line: string): void => {
    if (output.writable && output.writableLength < MAX_UNREAD_BYTES) output.write(format(withoutSecrets(line)));
  };
  const formatters = { level: (name: string) => ({ level: name }) };
  return pino({ level, formatters, timestamp: pino.stdTimeFunctions.isoTime }, { write });
}

function readableFormat(): (line: string) => string {
  const { prettyFactory } = require('pino-pretty') as typeof import('pino-pretty');
  return prettyFactory({ singleLine: true, ignore: 'pid,hostname' });
}
