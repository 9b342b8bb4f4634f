import { type ChildProcess, spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { eventually } from './eventually.ts';

const KEPT_OUTPUT_CHARACTERS = 64 * 1024;
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
/** Short, because the benchmark measures start time through this poll. */
const READY_POLL_INTERVAL_MS = 5;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

interface ServerOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** All of its output is added to this file. */
  logFile?: string;
}

const running = new Set<ChildProcess>();
// A caller that crashes or calls process.exit() must not leave a server behind.
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** A server run as a child process, with the end of its output kept for error messages. */
export class ServerProcess {
  readonly spawnedAtMs = Date.now();
  readonly exited: Promise<Exit>;
  readonly #name: string;
  readonly #child: ChildProcess;
  readonly #logFile: string | undefined;
  #output = '';
  #exit: Exit | undefined;

  constructor(name: string, command: string, args: string[], { logFile, ...options }: ServerOptions = {}) {
    this.#name = name;
    this.#logFile = logFile;
    this.#child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    running.add(this.#child);
    this.#child.stdout?.setEncoding('utf8').on('data', (text: string) => this.#keep(text));
    this.#child.stderr?.setEncoding('utf8').on('data', (text: string) => this.#keep(text));
    this.#child.on('error', (error) => this.#keep(error.message));
    this.exited = new Promise((resolve) => {
      this.#child.on('close', (code, signal) => {
        running.delete(this.#child);
        this.#exit = { code, signal };
        resolve(this.#exit);
      });
    });
  }

  get pid(): number {
    if (this.#child.pid === undefined) throw new Error(`${this.#name} could not be started: ${this.#output}`);
    return this.#child.pid;
  }

  get output(): string {
    return this.#output;
  }

  get running(): boolean {
    return this.#exit === undefined;
  }

  /** Polls `probe` until it gives a value. If the server exits or takes too long, it is killed and its output shown. */
  async ready<T>(probe: () => Promise<T | false | undefined>): Promise<T> {
    const probeWhileAlive = (): Promise<T | false | undefined> => {
      if (this.#exit) throw new Error(`it exited with ${this.#exit.signal ?? `code ${this.#exit.code}`}`);
      return probe();
    };
    try {
      const options = { timeoutMs: START_TIMEOUT_MS, intervalMs: READY_POLL_INTERVAL_MS };
      return await eventually<T>(probeWhileAlive, 'it to become ready', options);
    } catch (cause) {
      await this.kill();
      const reason = cause instanceof Error ? cause.message : String(cause);
      throw new Error(`${this.#name} did not start: ${reason}\n${this.#output}`, { cause });
    }
  }

  /** Sends SIGTERM, then SIGKILL if that is ignored. The result tells which of them ended the server. */
  async stop(): Promise<Exit> {
    this.#child.kill('SIGTERM');
    this.resume();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    const exit = await this.exited;
    clearTimeout(timer);
    return exit;
  }

  kill(): Promise<Exit> {
    this.#child.kill('SIGKILL');
    return this.exited;
  }

  pause(): void {
    this.#child.kill('SIGSTOP');
  }

  resume(): void {
    this.#child.kill('SIGCONT');
  }

  #keep(text: string): void {
    if (this.#logFile) appendFileSync(this.#logFile, text);
    this.#output = (this.#output + text).slice(-KEPT_OUTPUT_CHARACTERS);
  }
}
