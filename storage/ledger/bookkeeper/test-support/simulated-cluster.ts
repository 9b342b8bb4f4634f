import { recordingLogger } from '../../../test-support/recording-logger.ts';
import type { ZooKeeper } from '../../../zookeeper/zookeeper.ts';
import type { LedgerId, LedgerStore } from '../../ledger-store.ts';
import type { Network } from '../bookies/network.ts';
import { type BookKeeperOptions, openBookKeeperLedgerStore } from '../bookkeeper-ledger-store.ts';
import { Layout } from '../metadata/layout.ts';
import {
  decodeMetadata,
  encodeMetadata,
  holdersOf,
  type LedgerMetadata,
  LedgerState,
  segmentEndOf,
} from '../metadata/ledger-metadata.ts';
import { Dice } from './dice.ts';
import { SimulatedBookie } from './simulated-bookie.ts';
import { NodeTree, simulatedZooKeeper, type ZooKeeperFaults } from './simulated-zookeeper.ts';
import { VirtualTime } from './virtual-time.ts';

export const LAYOUT = new Layout('/ledgers');

export interface Faults extends ZooKeeperFaults {
  /** The share of requests and replies that vanish. */
  drops: number;
  /** The share that take up to `delayMs` longer, and so are overtaken. */
  delays: number;
  delayMs: number;
}

export const NO_FAULTS: Faults = { zooKeeperFailures: 0, staleReads: 0, drops: 0, delays: 0, delayMs: 0 };

/** Bookies, ZooKeeper and the network between them and any number of real clients. A seed fixes all that happens. */
export class SimulatedCluster {
  readonly time = new VirtualTime();
  readonly tree = new NodeTree();
  readonly faults = { ...NO_FAULTS };
  readonly bookies: SimulatedBookie[] = [];
  readonly logger = recordingLogger();
  readonly dice: Dice;

  constructor(bookieCount: number, seed = 1) {
    this.dice = new Dice(seed);
    for (const path of [LAYOUT.root, LAYOUT.writableBookies, LAYOUT.readOnlyBookies, LAYOUT.cookies]) {
      this.tree.create(path);
    }
    const layout = '2\norg.apache.bookkeeper.meta.HierarchicalLedgerManagerFactory:1';
    this.tree.create(`${LAYOUT.root}/LAYOUT`, Buffer.from(layout));
    while (this.bookies.length < bookieCount) this.addBookie();
  }

  addBookie(host = `host-${this.bookies.length}`): SimulatedBookie {
    const bookie = new SimulatedBookie(`${host}:${3181 + this.bookies.length}`, this.time);
    this.bookies.push(bookie);
    this.tree.create(`${LAYOUT.cookies}/${bookie.id}`);
    this.start(bookie);
    return bookie;
  }

  bookie(id: string): SimulatedBookie {
    return this.bookies.find((bookie) => bookie.id === id) as SimulatedBookie;
  }

  start(bookie: SimulatedBookie): void {
    bookie.isRunning = true;
    this.unregister(bookie);
    this.tree.create(`${LAYOUT.writableBookies}/${bookie.id}`);
  }

  /** As when its ZooKeeper session ends. */
  unregister({ id }: SimulatedBookie): void {
    const path = `${LAYOUT.writableBookies}/${id}`;
    if (this.tree.get(path)) this.tree.delete(path);
  }

  connect(): ZooKeeper {
    return simulatedZooKeeper(this.tree, this.time, this.dice, this.faults);
  }

  openStore(options: Partial<BookKeeperOptions> = {}): Promise<LedgerStore> {
    return openBookKeeperLedgerStore({
      zookeeper: this.connect(),
      ledgersRoot: LAYOUT.root,
      ensembleSize: 3,
      writeQuorum: 3,
      ackQuorum: 2,
      clock: this.time,
      logger: this.logger,
      network: this.network,
      random: this.dice.random,
      ...options,
    });
  }

  metadataOf(id: LedgerId): LedgerMetadata | undefined {
    const node = this.tree.get(LAYOUT.ledger(id));
    return node && decodeMetadata(id, node.data);
  }

  /** The bookies of the ledger's last segment. */
  ensembleOf(id: LedgerId): SimulatedBookie[] {
    return (this.metadataOf(id)?.segments.at(-1)?.bookies ?? []).map((bookie) => this.bookie(bookie));
  }

  /** The entry's copies that would survive a crash, on the bookies where the metadata says to look. */
  copiesOf(id: LedgerId, entryId: number, metadata = this.metadataOf(id)): Buffer[] {
    const holders = metadata ? holdersOf(metadata, entryId) : [];
    return holders.flatMap((holder) => this.bookie(holder).durableCopy(id, entryId) ?? []);
  }

  /** What AutoRecovery does: moves one place of a finished segment to another bookie. Returns whether it could. */
  moveCopies(id: LedgerId, segmentIndex: number, place: number, target: SimulatedBookie): boolean {
    const metadata = this.metadataOf(id);
    const segment = metadata?.segments[segmentIndex];
    if (!metadata || !segment || segment.bookies.includes(target.id)) return false;
    const ledgerEnd = metadata.state === LedgerState.closed ? metadata.lastEntry : Number.POSITIVE_INFINITY;
    const lastEntry = Math.min(segmentEndOf(metadata, segment.firstEntry), ledgerEnd);
    if (lastEntry === Number.POSITIVE_INFINITY) return false;
    const source = this.bookie(segment.bookies[place] as string);
    for (let entryId = segment.firstEntry; entryId <= lastEntry; entryId++) {
      if (!holdersOf(metadata, entryId).includes(source.id)) continue;
      target.put(id, entryId, this.copiesOf(id, entryId, metadata)[0]);
      source.put(id, entryId, undefined);
    }
    const segments = metadata.segments.with(segmentIndex, {
      ...segment,
      bookies: segment.bookies.with(place, target.id),
    });
    const path = LAYOUT.ledger(id);
    this.tree.set(path, encodeMetadata({ ...metadata, segments }), this.tree.get(path)?.version as number);
    return true;
  }

  readonly network: Network = ({ host, port }, listener) => {
    const bookie = this.bookie(`${host}:${port}`);
    let isOpen = true;
    const destroy = (): void => {
      isOpen = false;
      bookie.connections.delete(hangUp);
    };
    let lives = bookie.isRunning;
    const hangUp = (): void => {
      lives = false;
      bookie.connections.delete(hangUp);
      this.time.setTimer(this.#latencyMs(), () => isOpen && listener.lost('the connection was reset'));
    };
    if (lives) bookie.connections.add(hangUp);
    else hangUp();
    const deliver = (reply: Buffer): void => {
      const cut = this.dice.chance(0.1) ? this.dice.between(1, reply.length - 1) : reply.length;
      for (const chunk of [reply.subarray(0, cut), reply.subarray(cut)]) {
        if (isOpen && chunk.length > 0) listener.received(chunk);
      }
    };
    const send = (reply: Buffer): void => {
      if (lives) this.#transmit(() => deliver(reply));
    };
    // A frame is read as late as a socket might read it, and what a client sent before it hung up may still arrive.
    const write = (frame: Buffer): void => {
      this.#transmit(() => lives && bookie.isRunning && bookie.serve(Buffer.from(frame), send, hangUp));
    };
    return { write, destroy };
  };

  #latencyMs(): number {
    return 1 + (this.dice.chance(this.faults.delays) ? this.dice.between(0, this.faults.delayMs) : 0);
  }

  #transmit(arrive: () => void): void {
    if (!this.dice.chance(this.faults.drops)) this.time.setTimer(this.#latencyMs(), arrive);
  }
}
