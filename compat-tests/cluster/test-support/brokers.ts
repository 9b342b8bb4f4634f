import { type HeadraceProcess, spawnHeadrace } from '../../support/headrace-process.ts';
import { uniqueRoot } from './storage.ts';

/** Holds the CLI's file, such as the built `dist/src/cli/main.js`, for tests that do not name one. */
export const ENTRY_VARIABLE = 'COMPAT_ENTRY';

export interface BrokerOptions {
  /** ZooKeeper's `host:port`, or that of a proxy in front of it. */
  zookeeper: string;
  /** More flags for `serve`. */
  args?: string[];
  /** The CLI's file. By default it is the one that the environment names, or else the source. */
  entry?: string;
}

/** The broker processes of one cluster. */
export class Brokers {
  /** Those that have not exited, in the order in which they became ready. */
  readonly running: HeadraceProcess[] = [];
  readonly root: string;
  readonly #options: BrokerOptions;

  constructor(options: BrokerOptions, root = uniqueRoot()) {
    this.#options = options;
    this.root = root;
  }

  /** Starts one more broker. Its `args` follow the common ones, and its other options replace them. */
  async add(options: Partial<BrokerOptions> = {}): Promise<HeadraceProcess> {
    const { zookeeper, entry = process.env[ENTRY_VARIABLE] || undefined } = { ...this.#options, ...options };
    const flags = [...(this.#options.args ?? []), ...(options.args ?? [])];
    const broker = await spawnHeadrace({
      args: ['--zookeeper', zookeeper, '--zookeeper-root', this.root, ...flags],
      entry,
    });
    this.running.push(broker);
    void broker.exited.then(() => this.running.splice(this.running.indexOf(broker), 1));
    return broker;
  }

  /** SIGTERM to all at once. */
  async stop(): Promise<void> {
    await Promise.all(this.running.map((broker) => broker.stop()));
  }

  /** SIGKILL to all at once. */
  async kill(): Promise<void> {
    await Promise.all(this.running.map((broker) => broker.kill()));
  }
}

/** Starts a new cluster's brokers together, on free ports. If one fails, the others are killed. */
export async function startBrokers(count: number, options: BrokerOptions, root?: string): Promise<Brokers> {
  const brokers = new Brokers(options, root);
  const results = await Promise.allSettled(Array.from({ length: count }, () => brokers.add()));
  const failure = results.find((result) => result.status === 'rejected');
  if (!failure) return brokers;
  await brokers.kill();
  throw failure.reason;
}
