import { createInterface } from 'node:readline';
import { CommandFailure } from '../command-line.ts';
import { printNote } from './print.ts';

/** Goes on only if a person types yes. `deed` completes "add --yes to …". */
export async function confirm(deed: string, warning?: string): Promise<void> {
  if (warning) printNote(warning);
  if (!process.stdin.isTTY) throw new CommandFailure(`nothing was changed; add --yes to ${deed}`);
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    lines.once('close', () => resolve(''));
    lines.question('Type yes to go on: ', resolve);
  });
  lines.close();
  if (answer.trim() !== 'yes') throw new CommandFailure('nothing was changed');
}
