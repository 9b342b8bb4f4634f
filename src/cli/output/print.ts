import { printable } from '../../printable.ts';

export function print(text: string | Uint8Array): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  // A reader such as `head` may leave early.
  if (process.stdout.listenerCount('error') === 0) process.stdout.on('error', () => undefined);
  process.stdout.write(text);
}

export function printJson(value: unknown): void {
  print(`${JSON.stringify(value, undefined, 2)}\n`);
}

/** For what a person should see and a script should not read. */
export function printNote(line: string): void {
  process.stderr.write(`${process.stderr.isTTY ? '\r\x1b[K' : ''}${printable(line)}\n`);
}
