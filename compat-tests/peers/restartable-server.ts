import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from '../support/programs.ts';
import { ServerProcess } from '../support/server-process.ts';

/** A JVM takes seconds to start, and probing it more often only takes processor time from it. */
const PROBE_INTERVAL_MS = 100;

/** A server that a test can stop, kill, freeze and start again, always with the same command line. */
export class RestartableServer {
  readonly #name: string;
  readonly #command: Command;
  readonly #isReady: (process: ServerProcess) => Promise<boolean>;
  #process: ServerProcess | undefined;

  constructor(name: string, command: Command, isReady: (process: ServerProcess) => Promise<boolean>) {
    this.#name = name;
    this.#command = command;
    this.#isReady = isReady;
  }

  /** Of the latest run. */
  get pid(): number {
    if (!this.#process) throw new Error(`${this.#name} was never started`);
    return this.#process.pid;
  }

  /** True while it is paused too. */
  get running(): boolean {
    return this.#process?.running ?? false;
  }

  /** The end of what the latest run has logged. */
  output(): string {
    return this.#process?.output ?? '';
  }

  /** Resolves once it serves requests. */
  async start(): Promise<void> {
    if (this.running) throw new Error(`${this.#name} is running already`);
    const process = new ServerProcess(this.#name, this.#command.command, this.#command.args);
    this.#process = process;
    await process.ready(() => delay(PROBE_INTERVAL_MS).then(() => this.#isReady(process)));
  }

  /** SIGTERM. */
  async stop(): Promise<void> {
    await this.#process?.stop();
  }

  /** SIGKILL. */
  async kill(): Promise<void> {
    await this.#process?.kill();
  }

  /** Kills it if it is running, and starts it on the same port and data. */
  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** SIGSTOP: its connections stay open and nothing answers on them. */
  pause(): void {
    this.#process?.pause();
  }

  resume(): void {
    this.#process?.resume();
  }
}
