import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Growth } from './results.ts';

const ENTRY = fileURLToPath(new URL('./growth/run.ts', import.meta.url));

/** Runs the growth scenarios in a process of their own, whose clients inherit no heap from the rows. */
export async function runGrowth(nodeFlags: string[], interrupted: AbortSignal): Promise<Growth> {
  interrupted.throwIfAborted();
  const args = ['--import=tsx', ENTRY, ...nodeFlags.map((flag) => `--node-flag=${flag}`)];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  // It is asked to stop and then waited for, so that it can remove its broker's data.
  interrupted.addEventListener('abort', () => child.kill('SIGINT'));
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  interrupted.throwIfAborted();
  const markdown = output.trim();
  if (markdown === '' || (code !== 0 && code !== 1))
    throw new Error(`The growth scenarios ended with ${signal ?? code}`);
  return { markdown, met: code === 0 };
}
