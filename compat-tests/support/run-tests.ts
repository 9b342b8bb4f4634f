import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const COMPAT_TESTS = fileURLToPath(new URL('..', import.meta.url));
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
 * Runs tap files one at a time, prints a line for each and the whole output of those that fail, and returns an exit
 * code. They run under plain node, so that this works without `tap build`.
 */
export async function runTests(files: string[], environment: NodeJS.ProcessEnv, signal: AbortSignal): Promise<number> {
  const env = { ...process.env, TAP_TIMEOUT: String(FILE_TIMEOUT_SECONDS), ...environment };
  let passed = 0;
  for (const file of files) {
    if (signal.aborted) break;
    const { ok, output } = await runFile(file, env, signal);
    if (ok) passed++;
    else console.log(output);
    console.log(`${ok ? 'pass' : 'FAIL'}  ${relative(COMPAT_TESTS, file)}  ${/^# \{.*\}$/m.exec(output)?.[0] ?? ''}`);
  }
  console.log(`${passed} of ${files.length} files passed`);
  return passed === files.length ? 0 : 1;
}

async function runFile(
  file: string,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<{ ok: boolean; output: string }> {
  const child = spawn(process.execPath, ['--import', import.meta.resolve('tsx'), file], { env });
  const chunks: Buffer[] = [];
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk: Buffer) => chunks.push(chunk));
  const interrupt = (): boolean => child.kill();
  signal.addEventListener('abort', interrupt);
  const [code] = await once(child, 'close');
  signal.removeEventListener('abort', interrupt);
  return { ok: code === 0, output: Buffer.concat(chunks).toString() };
}
