import type { Test } from 'tap';
import { monotonicClock } from '../../../storage/clock.ts';
import { Bookie } from '../../../storage/ledger/bookkeeper/bookies/bookie.ts';
import { tcpNetwork } from '../../../storage/ledger/bookkeeper/bookies/network.ts';
import { openBookKeeperLedgerStore } from '../../../storage/ledger/bookkeeper/bookkeeper-ledger-store.ts';
import { Layout } from '../../../storage/ledger/bookkeeper/metadata/layout.ts';
import {
  decodeMetadata,
  holdersOf,
  type LedgerMetadata,
  type Quorums,
} from '../../../storage/ledger/bookkeeper/metadata/ledger-metadata.ts';
import { Status } from '../../../storage/ledger/bookkeeper/wire/replies.ts';
import { readRequest } from '../../../storage/ledger/bookkeeper/wire/requests.ts';
import type { LedgerId, LedgerStore } from '../../../storage/ledger/ledger-store.ts';
import type { TestLedger } from '../../../storage/ledger/test-support/ledgers.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { connectZooKeeper, type ZooKeeperClient } from '../../../storage/zookeeper/client.ts';
import { LEDGERS_ROOT } from '../../peers/bookkeeper.ts';

export const DEFAULT_QUORUMS: Quorums = { ensembleSize: 3, writeQuorum: 3, ackQuorum: 2 };

/** Opens ledger stores on real bookies, and looks behind them. */
export class LedgerStores {
  readonly zookeeper: ZooKeeperClient;
  readonly #logger = recordingLogger();

  private constructor(zookeeper: ZooKeeperClient) {
    this.zookeeper = zookeeper;
  }

  static async connect(hosts: string): Promise<LedgerStores> {
    return new LedgerStores(await connectZooKeeper({ hosts, sessionTimeoutMs: 30_000, logger: recordingLogger() }));
  }

  async open(t: Test, quorums = DEFAULT_QUORUMS): Promise<LedgerStore> {
    const surroundings = { zookeeper: this.zookeeper, clock: monotonicClock, logger: this.#logger };
    const store = await openBookKeeperLedgerStore({ ...surroundings, ...quorums, ledgersRoot: LEDGERS_ROOT });
    t.teardown(() => store.close());
    return store;
  }

  async metadataOf(id: LedgerId): Promise<LedgerMetadata> {
    const node = await this.zookeeper.get(new Layout(LEDGERS_ROOT).ledger(id));
    if (!node) throw new Error(`There is no ledger ${id}`);
    return decodeMetadata(id, node.data);
  }

  /** The bookies of the ledger's last segment. */
  async ensembleOf(id: LedgerId): Promise<readonly string[]> {
    return (await this.metadataOf(id)).segments.at(-1)?.bookies ?? [];
  }

  /** How many entries the metadata puts on a bookie that it does not hand out when asked. */
  async countMissing({ id, entries }: TestLedger, bookieId: string): Promise<number> {
    const metadata = await this.metadataOf(id);
    const bookie = new Bookie(bookieId, { network: tcpNetwork, clock: monotonicClock, logger: this.#logger });
    const owed = [...entries.keys()].filter((entryId) => holdersOf(metadata, entryId).includes(bookieId));
    const answers = await Promise.all(owed.map((entryId) => bookie.ask('read', readRequest(id, entryId))));
    bookie.close();
    return answers.filter(({ status }) => status !== Status.ok).length;
  }
}
