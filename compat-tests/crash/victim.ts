import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, rmSync, watch } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type HeadraceProcess, spawnHeadrace } from '../support/headrace-process.ts';
import { ServerProcess } from '../support/server-process.ts';
import type { Endpoints } from './load.ts';

const SOURCE_ENTRY = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url));
/** Below the ports that the system hands out, so that nobody is given ours while the broker is down. */
const PORT_RANGE = [20_000, 30_000] as const;
const MAX_PORT_ATTEMPTS = 100;

export type Durability = 'fsync' | 'os';

export async function unusedPort(): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(...PORT_RANGE);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if (attempt === MAX_PORT_ATTEMPTS) throw error;
    }
  }
}

/** The broker under test: a series of processes on one data directory and the same ports. */
export class Victim {
  readonly endpoints: Endpoints;
  readonly #dataDir: string;
  readonly #entry: string;
  readonly #portFlags: string[];

  private constructor(dataDir: string, entry: string, kafkaPort: number, amqpPort: number) {
    this.#dataDir = dataDir;
    this.#entry = entry;
    this.#portFlags = [
      '--kafka-port',
      `${kafkaPort}`,
      '--amqp-port',
      `${amqpPort}`,
      '--native-port',
      '0',
      '--http-port',
      '0',
    ];
    this.endpoints = { kafka: `127.0.0.1:${kafkaPort}`, amqp: `amqp://127.0.0.1:${amqpPort}` };
  }

  static async create(dataDir: string, entry = SOURCE_ENTRY): Promise<Victim> {
    const kafkaPort = await unusedPort();
    let amqpPort = kafkaPort;
    while (amqpPort === kafkaPort) amqpPort = await unusedPort();
    return new Victim(dataDir, entry, kafkaPort, amqpPort);
  }

  start(durability: Durability): Promise<HeadraceProcess> {
    const args = [...this.#portFlags, '--durability', durability];
    return spawnHeadrace({ dataDir: this.#dataDir, entry: this.#entry, args });
  }

  /**
   * Starts a process and kills it `delayMs` after it first changes a file, since most of a start is spent loading
   * code, where a kill proves nothing. Returns whether it died before it was ready.
   */
  async killWhileStarting(durability: Durability, delayMs: number): Promise<boolean> {
    const readyFile = `${this.#dataDir}.ready`;
    const entries = readdirSync(this.#dataDir, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    let touched = false;
    const watchers = ['.', ...entries.map(({ name }) => name)].map((name) =>
      watch(join(this.#dataDir, name), () => {
        touched = true;
      }),
    );
    const loader = this.#entry.endsWith('.ts') ? ['--import', import.meta.resolve('tsx')] : [];
    const flags = ['--data-dir', this.#dataDir, '--ready-file', readyFile, '--durability', durability];
    const args = [...loader, this.#entry, 'serve', ...flags, ...this.#portFlags];
    const server = new ServerProcess('Headrace', process.execPath, args);
    try {
      await server.ready(async () => touched || existsSync(readyFile));
      await delay(delayMs);
      const { code, signal } = await server.kill();
      if (signal !== 'SIGKILL') throw new Error(`Headrace ended by itself with ${signal ?? code}\n${server.output}`);
      return !existsSync(readyFile);
    } finally {
      for (const watcher of watchers) watcher.close();
      rmSync(readyFile, { force: true });
    }
  }
}
