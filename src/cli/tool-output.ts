import type { Progress } from '../../storage/inspect/findings.ts';

/** A log of the command gets a line less often than a terminal has its line redrawn. */
const INTERVAL_MS = { terminal: 500, file: 5000 };
const MIB = 1024 * 1024;

export function print(text: string): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  // A reader such as `head` may leave early.
  if (process.stdout.listenerCount('error') === 0) process.stdout.on('error', () => undefined);
  process.stdout.write(text);
}

export function printJson(value: unknown): void {
  print(`${JSON.stringify(value, undefined, 2)}\n`);
}

/** Goes to stderr, and only once the work has lasted a while. */
export function progressOf(
  activity: string,
  output: { readonly isTTY?: boolean; write(text: string): unknown } = process.stderr,
  nowMs = (): number => performance.now(),
): Progress {
  let shownAtMs = nowMs();
  return (doneBytes, totalBytes) => {
    if (nowMs() - shownAtMs < (output.isTTY ? INTERVAL_MS.terminal : INTERVAL_MS.file)) return;
    shownAtMs = nowMs();
    const line = `${activity}: ${Math.floor(doneBytes / MIB)} of ${Math.ceil(totalBytes / MIB)} MiB`;
    output.write(output.isTTY ? `\r\x1b[K${line}` : `${line}\n`);
  };
}
