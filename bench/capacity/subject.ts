import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { answers } from '../../compat-tests/peers/loopback.ts';
import { installRabbitMq, startRabbitMq } from '../../compat-tests/peers/rabbitmq.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { ServerProcess } from '../../compat-tests/support/server-process.ts';
import { launchHeadrace } from '../brokers.ts';
import { PROTOCOL_HEADER } from '../load/amqp-wire.ts';

/** RabbitMQ reads a whole backlog after a crash. */
const PEER_RESTART = { timeoutMs: 900_000, intervalMs: 5 };

export type Ending = 'SIGTERM' | 'SIGKILL';

/** One life of a broker's process. */
export interface Life {
  url: string;
  pid: number;
  spawnedAtMs: number;
}

/** A broker whose data outlives its process. */
export interface Subject {
  readonly dataDir: string;
  life: Life;
  /** The end of the present life's log, where that is kept. */
  output(): string;
  restart(ending: Ending): Promise<void>;
  /** Ends the broker and removes its data. */
  stop(): Promise<void>;
}

export interface HeadraceLife extends Life {
  endpoints: Record<'kafka' | 'amqp' | 'native', string>;
}

export interface HeadraceSubject extends Subject {
  life: HeadraceLife;
}

/** `settings` are flags of `headrace serve`. */
export async function headraceSubject(nodeFlags: string[], settings: string[] = []): Promise<HeadraceSubject> {
  const home = await mkdtemp(join(tmpdir(), 'headrace-bench-'));
  const removeHome = (): Promise<void> => rm(home, { recursive: true, force: true });
  let launched = await launchHeadrace(home, nodeFlags, settings).catch(async (error: unknown) => {
    await removeHome();
    throw error;
  });
  const life = (): HeadraceLife => {
    const { server, endpoints } = launched;
    return { url: endpoints.amqp, endpoints, pid: server.pid, spawnedAtMs: server.spawnedAtMs };
  };
  return {
    dataDir: launched.dataDir,
    life: life(),
    output: () => launched.server.output,
    async restart(ending) {
      const { code, signal } = await (ending === 'SIGKILL' ? launched.server.kill() : launched.server.stop());
      if (ending === 'SIGTERM' && code !== 0) throw new Error(`Headrace did not stop cleanly: ${signal ?? code}`);
      launched = await launchHeadrace(home, nodeFlags, settings);
      this.life = life();
    },
    stop: () => launched.server.stop().then(removeHome),
  };
}

export async function rabbitMqSubject(): Promise<Subject> {
  const command = join(await installRabbitMq(), 'lib/rabbitmq/sbin/rabbitmq-server');
  const peer = await startRabbitMq();
  const { url, pid, spawnedAtMs, dataDir } = peer;
  const surroundings = surroundingsOf(pid);
  let successor: ServerProcess | undefined;
  return {
    dataDir,
    life: { url, pid, spawnedAtMs },
    output: () => successor?.output ?? '',
    async restart(ending) {
      process.kill(this.life.pid, ending);
      await eventually(() => !existsSync(`/proc/${this.life.pid}`), 'RabbitMQ to end', PEER_RESTART);
      successor = new ServerProcess('RabbitMQ', command, [], surroundings);
      this.life = { url, pid: successor.pid, spawnedAtMs: successor.spawnedAtMs };
      const isListening = (): Promise<boolean> => {
        if (!existsSync(`/proc/${this.life.pid}`)) throw new Error('RabbitMQ exited as it started');
        return answers(Number(new URL(url).port), PROTOCOL_HEADER);
      };
      await eventually(isListening, 'RabbitMQ to start', PEER_RESTART);
    },
    async stop() {
      await successor?.kill();
      await peer.stop();
    },
  };
}

/** RabbitMQ's ports and folders are all in its environment, so a process started with the same one takes its place. */
function surroundingsOf(pid: number): { env: NodeJS.ProcessEnv; cwd: string } {
  const entries = readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0').filter(Boolean);
  const env = Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s, 2)));
  return { env, cwd: readlinkSync(`/proc/${pid}/cwd`) };
}
