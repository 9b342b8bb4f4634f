import { mkdir, rm, writeFile } from 'node:fs/promises';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { bookKeeperCommand } from './bookkeeper-jars.ts';
import { answers, freePorts, LOOPBACK } from './loopback.ts';
import { type Properties, writeProperties } from './maven.ts';
import { RestartableServer } from './restartable-server.ts';

/**
 * A bookie listens on the address that it advertises. So one behind a proxy advertises a name, which only its own JVM
 * resolves to another loopback address. The proxy then listens where everyone else finds that name, on the same port.
 */
const PROXIED = { name: 'localhost', listensOn: '127.0.0.2' };
/** Size 20, protocol version 2, a read with no flags, of ledger 0 and entry 0. */
const READ_REQUEST = Buffer.from(`0000001402020000${'00'.repeat(16)}`, 'hex');

const DEFAULT_PROPERTIES: Properties = {
  allowLoopback: true,
  // Without a named interface a bookie listens on all of them.
  listeningInterface: loopbackInterface(),
  journalMaxSizeMB: 64,
  journalPreAllocSizeMB: 1,
  journalMaxBackups: 0,
  logSizeLimit: 64 * 1024 * 1024,
  ledgerStorageClass: 'org.apache.bookkeeper.bookie.storage.ldb.DbLedgerStorage',
  dbStorage_writeCacheMaxSizeMb: 32,
  dbStorage_readAheadCacheMaxSizeMb: 16,
  dbStorage_rocksDB_blockCacheSize: 8 * 1024 * 1024,
  // A developer's disk is often fuller than the 95% at which a bookie turns read-only.
  diskUsageThreshold: 0.999,
  diskUsageWarnThreshold: 0.998,
  diskUsageLwmThreshold: 0.998,
};

export interface Address {
  host: string;
  port: number;
}

/** Starts a TCP proxy from `listen` to `target`. Whoever supplies it closes the proxy too. */
export type ProxyStarter = (route: { bookieId: string; listen: Address; target: Address }) => Promise<unknown>;

export interface BookieOptions {
  /** Entries for the bookie's configuration file, which override the defaults here. */
  properties?: Properties;
  /** They override the defaults, which favour a quick start over speed. */
  jvmFlags?: string[];
  /** Puts a proxy between the bookie and all its clients, AutoRecovery included. It needs Linux's 127.0.0.2. */
  proxy?: ProxyStarter;
}

export class Bookie extends RestartableServer {
  /** `host:port`, as ZooKeeper and ledger metadata name it. */
  readonly id: string;
  /** Where its own socket is, which is not its id's address if it is behind a proxy. */
  readonly listensOn: Address;
  /** Holds `bookie.conf`, `journal` and `ledgers`. */
  readonly home: string;

  constructor(home: string, id: string, listensOn: Address, jvmFlags: string[]) {
    const args = ['--conf', join(home, 'bookie.conf')];
    const command = bookKeeperCommand('org.apache.bookkeeper.server.Main', args, jvmFlags);
    // It registers in ZooKeeper before it answers its first request.
    super(`Bookie ${id}`, command, () => answers(listensOn.port, READ_REQUEST, listensOn.host));
    this.id = id;
    this.listensOn = listensOn;
    this.home = home;
  }

  /** Kills it and removes its disks, as when a machine is lost for good. */
  async destroy(): Promise<void> {
    await this.kill();
    await rm(this.home, { recursive: true, force: true });
  }
}

/** Lays out a bookie in `home`, on a free port, and leaves it to the caller to start. */
export async function prepareBookie(home: string, options: BookieOptions): Promise<Bookie> {
  const { properties = {}, jvmFlags = [], proxy } = options;
  const { bookiePort } = await freePorts('bookiePort');
  const advertisedAddress = proxy ? PROXIED.name : LOOPBACK;
  const id = `${advertisedAddress}:${bookiePort}`;
  await mkdir(home, { recursive: true });
  await writeProperties(join(home, 'bookie.conf'), {
    ...DEFAULT_PROPERTIES,
    advertisedAddress,
    bookiePort,
    journalDirectories: join(home, 'journal'),
    ledgerDirectories: join(home, 'ledgers'),
    ...properties,
  });
  const advertised = { host: LOOPBACK, port: bookiePort };
  if (!proxy) return new Bookie(home, id, advertised, jvmFlags);

  const hostsFile = join(home, 'hosts');
  await writeFile(hostsFile, `${PROXIED.listensOn} ${PROXIED.name}\n${LOOPBACK} ${hostname()}\n`);
  const target = { host: PROXIED.listensOn, port: bookiePort };
  await proxy({ bookieId: id, listen: advertised, target });
  return new Bookie(home, id, target, [`-Djdk.net.hosts.file=${hostsFile}`, ...jvmFlags]);
}

function loopbackInterface(): string {
  const found = Object.entries(networkInterfaces()).find(([, addresses]) => addresses?.some((a) => a.internal));
  return found?.[0] ?? 'lo';
}
