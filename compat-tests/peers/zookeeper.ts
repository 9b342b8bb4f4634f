import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bookKeeperCommand, installBookKeeper } from './bookkeeper-jars.ts';
import { firstReply, freePorts, LOOPBACK } from './loopback.ts';
import { type Properties, writeProperties } from './maven.ts';
import { RestartableServer } from './restartable-server.ts';

const DEFAULT_PROPERTIES: Properties = {
  clientPortAddress: LOOPBACK,
  'admin.enableServer': false,
  '4lw.commands.whitelist': '*',
  // Sessions expire on a tick, so a short one makes expiry prompt.
  tickTime: 250,
  minSessionTimeout: 1000,
  maxSessionTimeout: 60_000,
  // Every client comes from one address.
  maxClientCnxns: 0,
  preAllocSize: 4096,
  'autopurge.purgeInterval': 1,
};

export interface ZooKeeperOptions {
  /** Entries for zoo.cfg, which override the defaults here. */
  properties?: Properties;
}

export class ZooKeeperPeer extends RestartableServer {
  readonly port: number;
  /** `host:port` */
  readonly address: string;
  readonly #home: string;

  constructor(home: string, port: number) {
    const command = bookKeeperCommand('org.apache.zookeeper.server.quorum.QuorumPeerMain', [join(home, 'zoo.cfg')]);
    // While it loads its data it answers too, saying that it is not serving.
    const serves = async (): Promise<boolean> =>
      (await firstReply(port, Buffer.from('srvr')))?.includes('Zookeeper version') ?? false;
    super('ZooKeeper', command, serves);
    this.port = port;
    this.address = `${LOOPBACK}:${port}`;
    this.#home = home;
  }

  /** Ends the server and removes its data. */
  async destroy(): Promise<void> {
    await this.kill();
    await rm(this.#home, { recursive: true, force: true });
  }
}

/** Starts one ZooKeeper server on a free loopback port and an empty data directory. */
export async function startZooKeeper({ properties = {} }: ZooKeeperOptions = {}): Promise<ZooKeeperPeer> {
  await installBookKeeper();
  const { clientPort } = await freePorts('clientPort');
  const home = await mkdtemp(join(tmpdir(), 'headrace-peer-zookeeper-'));
  const zooKeeper = new ZooKeeperPeer(home, clientPort);
  try {
    const settings = { ...DEFAULT_PROPERTIES, clientPort, dataDir: join(home, 'data'), ...properties };
    await writeProperties(join(home, 'zoo.cfg'), settings);
    await zooKeeper.start();
    return zooKeeper;
  } catch (error) {
    await zooKeeper.destroy();
    throw error;
  }
}
