import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

export const COMPAT_TESTS = fileURLToPath(new URL('..', import.meta.url));
const LOADER = ['--import', import.meta.resolve('tsx')];
/** Generous, because Kafka's tools start a JVM for every step. */
const FILE_TIMEOUT_SECONDS = 300;

/** With those in its subfolders. */
export function filesIn(folder: string, suffix: string): string[] {
  const directory = join(COMPAT_TESTS, folder);
  const names = readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith(suffix));
  if (names.length === 0) throw new Error(`No *${suffix} file in ${directory}`);
  return names.sort().map((name) => join(directory, name));
}

/**
 * Runs tap files, prints a line for each and the whole output of those that fail, and returns an exit code. They run
 * under plain node, so that this works without `tap build`.
 */
export async function runTests(
  files: string[],
  environment: NodeJS.ProcessEnv,
  signal: AbortSignal,
  filesAtOnce = 1,
): Promise<number> {
  const queue = files.values();
  let passed = 0;
  const work = async (): Promise<void> => {
    for (const file of queue) {
      if (signal.aborted) return;
      const startedAtMs = performance.now();
      const { ok, output } = await runFile(file, environment, signal);
      if (ok) passed++;
      else console.log(output);
      const counts = /^# \{.*\}$/m.exec(output)?.[0] ?? '';
      const seconds = Math.round((performance.now() - startedAtMs) / 1000);
      console.log(`${ok ? 'pass' : 'FAIL'}  ${relative(COMPAT_TESTS, file)}  ${counts}  ${seconds} s`);
    }
  };
  await Promise.all(Array.from({ length: filesAtOnce }, work));
  console.log(`${passed} of ${files.length} files passed`);
  return passed === files.length && passed > 0 ? 0 : 1;
}

/** Runs another suite's script, such as `clients/run.ts`, with its output shown, and returns its exit code. */
export function runSuiteScript(
  script: string,
  args: string[],
  environment: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<number> {
  const env = { ...process.env, ...environment };
  const child = spawn(process.execPath, [...LOADER, join(COMPAT_TESTS, script), ...args], { env, stdio: 'inherit' });
  return exitCodeOf(child, signal);
}

export async function runFile(
  file: string,
  environment: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<{ ok: boolean; output: string }> {
  const env = { ...process.env, TAP_TIMEOUT: String(FILE_TIMEOUT_SECONDS), ...environment };
  const child = spawn(process.execPath, [...LOADER, file], { env });
  const chunks: Buffer[] = [];
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk: Buffer) => chunks.push(chunk));
  return { ok: (await exitCodeOf(child, signal)) === 0, output: Buffer.concat(chunks).toString() };
}

async function exitCodeOf(child: ChildProcess, signal: AbortSignal): Promise<number> {
  const interrupt = (): boolean => child.kill();
  signal.addEventListener('abort', interrupt);
  const [code] = await once(child, 'close');
  signal.removeEventListener('abort', interrupt);
  return code ?? 1;
}
