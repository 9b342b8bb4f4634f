import { execFile } from 'node:child_process';
import type { Command } from '../support/programs.ts';
import { type ClientResult, failuresOf, parseResult, score } from './results.ts';

const PROGRAM_TIMEOUT_MS = 5 * 60_000;
const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;
const SHOWN_LOG_CHARACTERS = 4000;

export interface Address {
  endpoint: string;
  /** Variables for the program, besides this process's own. */
  environment?: Record<string, string>;
}

/** Runs one client's program against a broker, and prints its score, with the details of any failure. */
export async function runClient(
  name: string,
  program: Command,
  { endpoint, environment }: Address,
  signal: AbortSignal,
): Promise<ClientResult> {
  const startedAtMs = Date.now();
  const { stdout, stderr, badEnding } = await capture(
    { ...program, args: [...program.args, endpoint] },
    environment,
    signal,
  );
  const result = parseResult(name, stdout, badEnding);
  const failures = failuresOf(result.checks);
  const seconds = Math.round((Date.now() - startedAtMs) / 1000);
  console.log(
    `${failures.length > 0 ? 'FAIL' : 'pass'}  ${name} ${result.version}  ${score(result.checks)}  ${seconds} s`,
  );
  for (const check of failures) console.log(`      ${check.area}: ${check.name}: ${check.failure}`);
  if (failures.length > 0 && stderr)
    console.log(`The end of the log of ${name}:\n${stderr.slice(-SHOWN_LOG_CHARACTERS)}`);
  return result;
}

function capture(
  { command, args }: Command,
  environment: Address['environment'],
  signal: AbortSignal,
): Promise<{ stdout: string; stderr: string; badEnding?: string }> {
  const options = { signal, timeout: PROGRAM_TIMEOUT_MS, killSignal: 'SIGKILL', maxBuffer: MAX_OUTPUT_BYTES } as const;
  return new Promise((resolve) => {
    execFile(command, args, { ...options, env: { ...process.env, ...environment } }, (error, stdout, stderr) => {
      if (!error) return resolve({ stdout, stderr });
      const badEnding = error.killed
        ? `did not finish in ${PROGRAM_TIMEOUT_MS} ms`
        : `ended with ${error.signal ?? error.code}`;
      resolve({ stdout, stderr, badEnding });
    });
  });
}
