import type { TestBrokerError } from './types.ts';
import type { Answer } from './wire.ts';

/**
 * The way to a broker's control. Commands are JSON text on each of them, so all behave alike. No link but the one in this
 * process may use a timer or the date, which the test may have faked.
 */
export interface Link {
  send(command: string, body: string): Promise<Answer>;
  close(): Promise<void>;
}

export function testBrokerError(code: string, message: string): TestBrokerError {
  return Object.assign(new Error(message), { name: 'TestBrokerError' as const, code });
}

/** A Buffer's own `toJSON` has run before a replacer sees it, so this looks at the holder. */
function withBytes(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const given = this[key];
  if (!ArrayBuffer.isView(given)) return value;
  return { encoding: 'base64', data: Buffer.from(given.buffer, given.byteOffset, given.byteLength).toString('base64') };
}

export async function call<Result = void>(link: Link, command: string, given: object = {}): Promise<Result> {
  const { status, body } = await link.send(command, JSON.stringify(given, withBytes));
  if (status === 200) return JSON.parse(body) as Result;
  const { error, reason } = JSON.parse(body) as { error: string; reason?: string };
  throw testBrokerError(error, reason ?? error);
}
