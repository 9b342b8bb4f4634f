import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FeedPlan, Tally } from './feed.ts';

const CHILD = fileURLToPath(new URL('./child.ts', import.meta.url));
const START_TIMEOUT_MS = 180_000;
const POLL_MS = 100;
const MAX_KEPT_OUTPUT = 4000;

export interface Bounds {
  /** On the heap, on buffers, and on the resident memory of the whole process. */
  readonly capBytes: number;
  /** One input that takes longer is a hang. */
  readonly hangMs: number;
}

export const DEFAULT_BOUNDS: Bounds = { capBytes: 512 * 2 ** 20, hangMs: 30_000 };

export interface ChildOrders {
  readonly plan: FeedPlan;
  readonly capBytes: number;
  readonly progressFile: string;
  readonly reportFile: string;
}

export interface ChildReport extends Tally {
  readonly peakBytes: number;
}

/** Undefined before the first input. */
function inputUnderWay(progressFile: string): number | undefined {
  const position = readFileSync(progressFile);
  return position.length < 4 ? undefined : position.readUInt32BE();
}

/** Resolves to what went wrong, if the child did not finish. */
async function runChild(orders: ChildOrders, hangMs: number): Promise<string | undefined> {
  const flags = [`--max-old-space-size=${orders.capBytes / 2 ** 20}`, '--import', import.meta.resolve('tsx')];
  const child = spawn(process.execPath, [...flags, CHILD, JSON.stringify(orders)], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let output = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    output = (output + text).slice(-MAX_KEPT_OUTPUT);
  });
  let last = { at: undefined as number | undefined, sinceMs: performance.now() };
  let hang: string | undefined;
  const watchdog = setInterval(() => {
    const at = inputUnderWay(orders.progressFile);
    if (at !== last.at) last = { at, sinceMs: performance.now() };
    const patienceMs = at === undefined ? START_TIMEOUT_MS : hangMs;
    if (performance.now() - last.sinceMs < patienceMs) return;
    hang = `hang: no progress for ${patienceMs} ms`;
    child.kill('SIGKILL');
  }, POLL_MS);
  const [code, signal] = await once(child, 'close').finally(() => clearInterval(watchdog));
  return code === 0 ? undefined : (hang ?? `the process ended with ${signal ?? `code ${code}`}\n${output.trim()}`);
}

/** Feeds a target in a process of its own, so that a crash, a hang or runaway memory is a finding like any other. */
export async function supervise(plan: FeedPlan, { capBytes, hangMs } = DEFAULT_BOUNDS): Promise<ChildReport> {
  const directory = await mkdtemp(join(tmpdir(), 'headrace-fuzz-'));
  const [progressFile, reportFile] = [join(directory, 'progress'), join(directory, 'report')];
  try {
    await writeFile(progressFile, '');
    const description = await runChild({ plan, capBytes, progressFile, reportFile }, hangMs);
    if (description === undefined) return JSON.parse(await readFile(reportFile, 'utf8'));
    const at = inputUnderWay(progressFile);
    return { samples: 0, inputs: 0, accepted: 0, peakBytes: 0, findings: [{ at, description }] };
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}
