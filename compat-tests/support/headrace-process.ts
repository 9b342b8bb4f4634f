import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from './programs.ts';
import { type Exit, ServerProcess } from './server-process.ts';

const SOURCE_ENTRY = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url));
const PORT_FLAGS = ['--kafka-port', '--amqp-port', '--native-port', '--http-port'];

export interface HeadraceOptions {
  /** Stays in place when the process ends, so that another can start on it. A broker of a cluster has none. */
  dataDir?: string;
  /** More flags for `serve`. A port that they do not name is picked freely. */
  args?: string[];
  /** The CLI's file, such as the built `dist/src/cli/main.js`. By default the source runs through tsx. */
  entry?: string;
  /** All of its output is added to this file. */
  logFile?: string;
}

export interface HeadraceProcess {
  endpoints: { kafka: string; amqp: string; native: string; http: string };
  pid: number;
  spawnedAtMs: number;
  exited: Promise<Exit>;
  /** The end of what it has written to stdout and stderr. */
  output(): string;
  /** SIGTERM. */
  stop(): Promise<Exit>;
  /** SIGKILL. */
  kill(): Promise<Exit>;
  /** SIGSTOP. */
  pause(): void;
  resume(): void;
}

export function headraceCommand(args: string[], entry = SOURCE_ENTRY): Command {
  const loader = entry.endsWith('.ts') ? ['--import', import.meta.resolve('tsx')] : [];
  return { command: process.execPath, args: [...loader, entry, ...args] };
}

/** Runs `headrace serve` as a process of its own and resolves once it has written its ready file. */
export async function spawnHeadrace(options: HeadraceOptions): Promise<HeadraceProcess> {
  const { dataDir, args = [], entry, logFile } = options;
  const readyDir = await mkdtemp(join(tmpdir(), 'headrace-ready-'));
  const readyFile = join(readyDir, 'ready.json');
  const freePorts = PORT_FLAGS.filter((flag) => !args.includes(flag)).flatMap((flag) => [flag, '0']);
  const storage = dataDir === undefined ? [] : ['--data-dir', dataDir];
  const serve = ['serve', ...storage, '--ready-file', readyFile, ...freePorts, ...args];
  const cli = headraceCommand(serve, entry);
  const server = new ServerProcess('Headrace', cli.command, cli.args, { logFile });
  try {
    const ready = await server.ready(async () => existsSync(readyFile) && readFile(readyFile, 'utf8'));
    return {
      endpoints: JSON.parse(ready),
      pid: server.pid,
      spawnedAtMs: server.spawnedAtMs,
      exited: server.exited,
      output: () => server.output,
      stop: () => server.stop(),
      kill: () => server.kill(),
      pause: () => server.pause(),
      resume: () => server.resume(),
    };
  } finally {
    await rm(readyDir, { recursive: true, force: true });
  }
}
