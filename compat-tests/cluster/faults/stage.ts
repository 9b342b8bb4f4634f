import { join } from 'node:path';
import type { Address, Bookie } from '../../peers/bookie.ts';
import { type BookKeeperPeer, startBookKeeper } from '../../peers/bookkeeper.ts';
import { LOOPBACK } from '../../peers/loopback.ts';
import type { HeadraceOptions } from '../../support/headrace-process.ts';
import { BrokerSlot } from './broker-slot.ts';
import { TcpProxy } from './proxy.ts';

export const SESSION_TIMEOUT_MS = 3000;
const BROKER_NAMES = ['broker-1', 'broker-2', 'broker-3'];

/** ZooKeeper, four bookies and three brokers, with a proxy on every link from a broker to its storage. */
export class Stage {
  readonly brokers: BrokerSlot[] = [];
  readonly zooKeeperLinks = new Map<BrokerSlot, TcpProxy>();
  /** By the bookie's id. */
  readonly bookieLinks = new Map<string, TcpProxy>();
  readonly #proxies: TcpProxy[] = [];
  #storage: BookKeeperPeer | undefined;

  get storage(): BookKeeperPeer {
    if (!this.#storage) throw new Error('The stage has not been set');
    return this.#storage;
  }

  get bookies(): readonly Bookie[] {
    return this.storage.bookies;
  }

  /** Brokers log to files in `logDir`. Call `close` whether this succeeds or not. */
  async start(logDir: string, entry: string | undefined): Promise<void> {
    this.#storage = await startBookKeeper({
      bookie: {
        properties: { zkTimeout: SESSION_TIMEOUT_MS },
        proxy: async ({ bookieId, listen, target }) =>
          this.bookieLinks.set(bookieId, await this.#link(target, listen.port)),
      },
    });
    const links = await Promise.all(
      BROKER_NAMES.map(() => this.#link({ host: LOOPBACK, port: this.storage.zooKeeper.port })),
    );
    const options = BROKER_NAMES.map((name, index): [string, HeadraceOptions] => {
      const zooKeeper = [
        '--zookeeper',
        `${LOOPBACK}:${links[index]?.port}`,
        '--zookeeper-timeout',
        `${SESSION_TIMEOUT_MS}ms`,
      ];
      return [name, { entry, logFile: join(logDir, `${name}.log`), args: [...zooKeeper, '--native-deduplication'] }];
    });
    this.brokers.push(...(await BrokerSlot.create(Object.fromEntries(options))));
    for (const [index, broker] of this.brokers.entries()) this.zooKeeperLinks.set(broker, links[index] as TcpProxy);
    await Promise.all(this.brokers.map((broker) => broker.start()));
  }

  async close(): Promise<void> {
    await Promise.all(this.brokers.map((broker) => broker.kill()));
    await this.#storage?.destroy();
    for (const proxy of this.#proxies) proxy.close();
  }

  async #link(target: Address, port?: number): Promise<TcpProxy> {
    const proxy = await TcpProxy.start(target, port);
    this.#proxies.push(proxy);
    return proxy;
  }
}
