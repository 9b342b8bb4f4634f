import type { Progress } from '../../../storage/inspect/findings.ts';
import { printable } from '../../printable.ts';

/** A log of the command gets a line less often than a terminal has its line redrawn. */
const INTERVAL_MS = { terminal: 500, file: 5000 };
const MIB = 1024 * 1024;

interface Output {
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(text: string): unknown;
}

/** Goes to stderr, and only once the work has lasted a while. It may be called often: `line` is asked only when it is due. */
export function progressLine(
  output: Output = process.stderr,
  nowMs = (): number => performance.now(),
): (line: () => string) => void {
  let shownAtMs = nowMs();
  return (line) => {
    if (nowMs() - shownAtMs < (output.isTTY ? INTERVAL_MS.terminal : INTERVAL_MS.file)) return;
    shownAtMs = nowMs();
    const text = printable(line());
    // A line that wraps cannot be redrawn.
    output.write(output.isTTY ? `\r\x1b[K${text.slice(0, (output.columns || 80) - 1)}` : `${text}\n`);
  };
}

/** For work that is measured in bytes. */
export function progressOf(activity: string, output?: Output, nowMs?: () => number): Progress {
  const show = progressLine(output, nowMs);
  return (doneBytes, totalBytes) =>
    show(() => `${activity}: ${Math.floor(doneBytes / MIB)} of ${Math.ceil(totalBytes / MIB)} MiB`);
}
