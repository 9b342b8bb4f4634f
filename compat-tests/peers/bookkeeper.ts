import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runProgram } from '../support/programs.ts';
import { type Bookie, type BookieOptions, prepareBookie } from './bookie.ts';
import { bookKeeperCommand, installBookKeeper } from './bookkeeper-jars.ts';
import { LOOPBACK } from './loopback.ts';
import { type Properties, writeProperties } from './maven.ts';
import { RestartableServer } from './restartable-server.ts';
import { startZooKeeper, type ZooKeeperOptions, type ZooKeeperPeer } from './zookeeper.ts';

export const LEDGERS_ROOT = '/ledgers';

const AUTO_RECOVERY_PROPERTIES: Properties = {
  // It exits when its session expires, which a test that pauses ZooKeeper does not intend.
  zkTimeout: 60_000,
  // Without this it would try again only after five seconds, and after a minute or more for a ledger that it has locked.
  rwRereplicateBackoffMs: 500,
  lockReleaseOfFailedLedgerGracePeriod: 4000,
};

export interface BookKeeperOptions {
  /** Four by default, which leaves a spare beside an ensemble of three. */
  bookies?: number;
  /** For every bookie. `properties.zkTimeout` is how long a dead one stays registered: 10,000 ms by default. */
  bookie?: BookieOptions;
  /** Whether to run AutoRecovery, as a process of its own. Properties override the defaults here. */
  autoRecovery?: boolean | Properties;
  zooKeeper?: ZooKeeperOptions;
}

/** ZooKeeper, bookies and perhaps AutoRecovery, each in a JVM of its own on loopback. */
export class BookKeeperPeer {
  readonly zooKeeper: ZooKeeperPeer;
  /** In the order in which they were added, without those that were lost. */
  readonly bookies: Bookie[] = [];
  autoRecovery: RestartableServer | undefined;
  readonly #home: string;
  readonly #bookieOptions: BookieOptions;
  #bookiesAdded = 0;

  constructor(zooKeeper: ZooKeeperPeer, home: string, bookieOptions: BookieOptions) {
    this.zooKeeper = zooKeeper;
    this.#home = home;
    this.#bookieOptions = bookieOptions;
  }

  /** Resolves once the new bookie is registered and serving. `options` add to those that every bookie gets. */
  async addBookie(options: BookieOptions = {}): Promise<Bookie> {
    const common = this.#bookieOptions;
    const properties = { ...clientProperties(this.zooKeeper.address), ...common.properties, ...options.properties };
    const home = join(this.#home, `bookie-${++this.#bookiesAdded}`);
    const bookie = await prepareBookie(home, { ...common, ...options, properties });
    this.bookies.push(bookie);
    await bookie.start();
    return bookie;
  }

  /** Kills a bookie and removes its disks. Its cookie stays in ZooKeeper, as it would after a real loss. */
  async loseBookie(bookie: Bookie): Promise<void> {
    const index = this.bookies.indexOf(bookie);
    if (index < 0) throw new Error(`Bookie ${bookie.id} is not part of this cluster`);
    this.bookies.splice(index, 1);
    await bookie.destroy();
  }

  async startAutoRecovery(properties: Properties = {}): Promise<RestartableServer> {
    if (this.autoRecovery?.running) throw new Error('AutoRecovery is running already');
    const file = join(this.#home, 'autorecovery.conf');
    const identity = { allowLoopback: true, advertisedAddress: LOOPBACK };
    const common = { ...clientProperties(this.zooKeeper.address), ...identity, ...AUTO_RECOVERY_PROPERTIES };
    await writeProperties(file, { ...common, ...properties });
    const main = 'org.apache.bookkeeper.replication.AutoRecoveryMain';
    const command = bookKeeperCommand(main, ['--conf', file]);
    // It has no port to probe.
    this.autoRecovery = new RestartableServer('AutoRecovery', command, async ({ output }) =>
      /I'm starting as Auditor/.test(output),
    );
    await this.autoRecovery.start();
    return this.autoRecovery;
  }

  /** Runs a command of BookKeeper's shell, such as `['listledgers', '-meta']`, and returns what it printed. */
  shell(args: string[]): Promise<string> {
    return bookKeeperShell(this.zooKeeper.address, args);
  }

  /** Ends every process and removes all data. */
  async destroy(): Promise<void> {
    await Promise.all([...this.bookies, this.autoRecovery].map((server) => server?.kill()));
    await Promise.all([this.zooKeeper.destroy(), rm(this.#home, { recursive: true, force: true })]);
  }
}

/** Starts ZooKeeper, formats a BookKeeper cluster under `/ledgers`, and starts its bookies. */
export async function startBookKeeper(options: BookKeeperOptions = {}): Promise<BookKeeperPeer> {
  const { bookies = 4, bookie = {}, autoRecovery = false } = options;
  const zooKeeper = await startZooKeeper(options.zooKeeper);
  const peer = new BookKeeperPeer(zooKeeper, await mkdtemp(join(tmpdir(), 'headrace-peer-bookkeeper-')), bookie);
  try {
    await peer.shell(['initnewcluster']);
    const starts: Promise<unknown>[] = Array.from({ length: bookies }, () => peer.addBookie());
    if (autoRecovery) starts.push(peer.startAutoRecovery(autoRecovery === true ? {} : autoRecovery));
    // All are waited for, so that none is spawned after the others have been cleaned up.
    const failure = (await Promise.allSettled(starts)).find((result) => result.status === 'rejected');
    if (failure) throw failure.reason;
    return peer;
  } catch (error) {
    await peer.destroy();
    throw error;
  }
}

/** Runs a command of BookKeeper's shell against the cluster whose ZooKeeper is at `address`, and returns its output. */
export async function bookKeeperShell(address: string, args: string[], properties: Properties = {}): Promise<string> {
  await installBookKeeper();
  const home = await mkdtemp(join(tmpdir(), 'headrace-peer-shell-'));
  try {
    const file = join(home, 'shell.conf');
    await writeProperties(file, { ...clientProperties(address), allowLoopback: true, ...properties });
    const command = bookKeeperCommand('org.apache.bookkeeper.bookie.BookieShell', ['-conf', file, ...args]);
    return (await runProgram(command, { cwd: home })).stdout;
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

function clientProperties(zooKeeperAddress: string): Properties {
  return { metadataServiceUri: `zk+hierarchical://${zooKeeperAddress}${LEDGERS_ROOT}` };
}
