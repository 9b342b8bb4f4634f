import { spawn } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';

const DEFAULT_TIMEOUT_MS = 120_000;

export interface Command {
  command: string;
  args: string[];
}

export interface RunOptions {
  input?: string;
  cwd?: string;
  timeoutMs?: number;
}

/** Its message is one line that ends with the remedy, so scripts print it without a stack. */
export class MissingProgramError extends Error {}

export function requireProgram(name: string, remedy: string): void {
  const directories = (process.env.PATH ?? '').split(delimiter);
  if (directories.some((directory) => isExecutable(join(directory, name)))) return;
  throw new MissingProgramError(`${name} is not on the PATH: ${remedy}`);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Runs a program to its end. Any exit but 0 is an error that carries the program's output. */
export function runProgram(
  { command, args }: Command,
  { input, cwd, timeoutMs = DEFAULT_TIMEOUT_MS }: RunOptions = {},
): Promise<{ stdout: string; stderr: string }> {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { cwd, timeout: timeoutMs, killSignal: 'SIGKILL' });
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text: string) => {
        output[stream] += text;
      });
    }
    // A program that exits without reading its input is judged by its exit code, not by the broken pipe.
    child.stdin.on('error', () => {}).end(input);
    child.on('error', reject);
    child.on('close', (code, signal) => {
      if (code === 0) return resolve(output);
      const ending = child.killed ? `did not finish in ${timeoutMs} ms` : `exited with ${signal ?? `code ${code}`}`;
      reject(new Error(`${command} ${ending}\n${output.stdout}${output.stderr}`));
    });
  });
}

/** Runs a script's main function and makes its result the exit code. */
export async function runScript(main: () => Promise<number>): Promise<void> {
  try {
    process.exitCode = await main();
  } catch (error) {
    console.error(error instanceof MissingProgramError ? error.message : error);
    process.exitCode = 1;
  }
}
