import { type Clock, wallClock } from '../../clock.ts';
import { pause } from '../../deadline.ts';
import { isStorageError, StorageError } from '../../errors.ts';
import type { Logger } from '../../logger.ts';
import { type ZooKeeper, ZooKeeperError } from '../../zookeeper/zookeeper.ts';
import type { LedgerId, LedgerStore, LedgerWriter, ReadRange } from '../ledger-store.ts';
import { BookiePool } from './bookies/bookie-pool.ts';
import { type Network, tcpNetwork } from './bookies/network.ts';
import { Placement } from './bookies/placement.ts';
import { BookKeeperLedgerWriter, MAX_ENTRY_BYTES } from './bookkeeper-ledger-writer.ts';
import { ByteGate } from './byte-gate.ts';
import { CopyRepairer } from './copy-repairer.ts';
import { memberFor } from './ensemble-change.ts';
import { LedgerReader } from './ledger-reader.ts';
import { recoverLedger } from './ledger-recovery.ts';
import { Layout } from './metadata/layout.ts';
import { LedgerCatalog, noSuchLedger } from './metadata/ledger-catalog.ts';
import {
  areValidQuorums,
  type LedgerMetadata,
  LedgerState,
  newMetadata,
  type Quorums,
} from './metadata/ledger-metadata.ts';
import type { Services } from './services.ts';
import { within } from './waiting.ts';
import { payloadOf } from './wire/entry.ts';

/** How long closing waits for the slowest bookie's copies, and then to tell AutoRecovery of those that are missing. */
const CLOSE_STEP_MS = 1000;
const CLOSE_POLL_MS = 5;
const MAX_RECOVERING_BYTES = 32 * 1024 * 1024;

export interface BookKeeperOptions extends Quorums {
  /** It stays the caller's to close, after the store. */
  readonly zookeeper: ZooKeeper;
  /** The path in the bookies' `metadataServiceUri`. */
  readonly ledgersRoot: string;
  /** For deadlines, so a monotonic one. */
  readonly clock: Clock;
  readonly logger: Logger;
  /** A simulation replaces these two. */
  readonly network?: Network;
  readonly random?: () => number;
}

class BookKeeperLedgerStore implements LedgerStore {
  readonly maxEntryBytes = MAX_ENTRY_BYTES;
  /** Bookies and ZooKeeper can always come back. */
  readonly failure = undefined;
  readonly #services: Services;
  readonly #quorums: Quorums;
  readonly #random: () => number;
  /** Weak, because a log that moves to another broker drops its writer without a word. */
  readonly #writers = new Map<LedgerId, WeakRef<BookKeeperLedgerWriter>>();
  readonly #droppedWriters = new FinalizationRegistry<LedgerId>((id) => this.#writers.delete(id));
  readonly #recoveries = new Map<LedgerId, Promise<number>>();
  #closing: Promise<void> | undefined;

  constructor(services: Services, quorums: Quorums, random: () => number) {
    this.#services = services;
    this.#quorums = quorums;
    this.#random = random;
  }

  async allocateId(): Promise<LedgerId> {
    this.#checkOpen();
    return this.#services.catalog.reserveId();
  }

  async create(id: LedgerId): Promise<LedgerWriter> {
    this.#checkOpen();
    const { placement, catalog } = this.#services;
    const bookies = await placement.newEnsemble(this.#quorums).catch((cause: unknown) => {
      if (!(cause instanceof ZooKeeperError)) throw cause;
      throw new StorageError('UNAVAILABLE', `could not list the bookies: ${cause.message}`, { cause });
    });
    const ensemble = bookies.map(memberFor);
    const creatorToken = Math.floor(this.#random() * Number.MAX_SAFE_INTEGER);
    const ids = bookies.map((bookie) => bookie.id);
    const stored = await catalog.create(id, newMetadata(this.#quorums, ids, creatorToken, wallClock.nowMs()));
    this.#checkOpen();
    const writer = new BookKeeperLedgerWriter(id, stored, ensemble, this.#services);
    this.#writers.set(id, new WeakRef(writer));
    this.#droppedWriters.register(writer, id);
    return writer;
  }

  async read(id: LedgerId, range: ReadRange): Promise<Buffer[]> {
    this.#checkOpen();
    const { catalog, reader } = this.#services;
    let stored = await catalog.lookUp(id);
    if (stored && range.lastEntry > this.#lastEntryOf(id, stored.metadata)) stored = await catalog.reload(id);
    if (!stored) throw noSuchLedger(id);
    const lastEntry = Math.min(range.lastEntry, this.#lastEntryOf(id, stored.metadata));
    if (!(range.firstEntry >= 0 && range.firstEntry <= lastEntry)) {
      throw new RangeError(`Ledger ${id} has no entry ${range.firstEntry}`);
    }
    return (await reader.read(id, stored.metadata, { ...range, lastEntry })).map(payloadOf);
  }

  async recover(id: LedgerId): Promise<number> {
    this.#checkOpen();
    const recovery = this.#recoveries.get(id) ?? this.#recover(id).finally(() => this.#recoveries.delete(id));
    this.#recoveries.set(id, recovery);
    return recovery;
  }

  async delete(id: LedgerId): Promise<void> {
    this.#checkOpen();
    await this.#writerOf(id)?.retire(new StorageError('CLOSED', `ledger ${id} was deleted`));
    await this.#services.catalog.delete(id);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  #checkOpen(): void {
    if (this.#closing) throw new StorageError('CLOSED', 'the ledger store is closed');
  }

  #writerOf(id: LedgerId): BookKeeperLedgerWriter | undefined {
    return this.#writers.get(id)?.deref();
  }

  /** Of a ledger that someone else is writing, only the caller knows how far it may be read. */
  #lastEntryOf(id: LedgerId, metadata: LedgerMetadata): number {
    if (metadata.state === LedgerState.closed) return metadata.lastEntry;
    return this.#writerOf(id)?.lastConfirmed ?? Number.POSITIVE_INFINITY;
  }

  async #recover(id: LedgerId): Promise<number> {
    await this.#writerOf(id)?.retire(new StorageError('FENCED', `ledger ${id} was recovered`));
    try {
      return await recoverLedger(id, this.#services);
    } catch (error) {
      if (isStorageError(error, 'NO_SUCH_LEDGER')) return 0;
      throw error;
    }
  }

  async #close(): Promise<void> {
    const { clock, pool, repairer, catalog } = this.#services;
    const reason = new StorageError('CLOSED', 'the ledger store is closed');
    await Promise.all([...this.#writers.values()].map((writer) => writer.deref()?.retire(reason)));
    for (let waitedMs = 0; waitedMs < CLOSE_STEP_MS; waitedMs += CLOSE_POLL_MS) {
      if (!pool.all.some((bookie) => bookie.owesAnswers)) break;
      await pause(clock, CLOSE_POLL_MS);
    }
    pool.close();
    catalog.close();
    // Recoveries learn through promises that their last copies have failed.
    await pause(clock, 0);
    await within(clock, CLOSE_STEP_MS, repairer.stop());
  }
}

/** It opens with any number of bookies running. While they are too few, creating a ledger fails with `UNAVAILABLE`. */
export async function openBookKeeperLedgerStore(options: BookKeeperOptions): Promise<LedgerStore> {
  const { zookeeper, ensembleSize, writeQuorum, ackQuorum, clock, logger } = options;
  const { network = tcpNetwork, random = Math.random } = options;
  const quorums = { ensembleSize, writeQuorum, ackQuorum };
  if (!areValidQuorums(quorums)) {
    throw new Error(
      `the quorums ${ensembleSize}, ${writeQuorum} and ${ackQuorum} do not fit; choose whole numbers with --ensemble-size >= --write-quorum >= --ack-quorum >= 1`,
    );
  }
  const layout = new Layout(options.ledgersRoot);
  await layout.check(zookeeper);
  const pool = new BookiePool(zookeeper, layout, { network, clock, logger });
  await pool.start();
  const catalog = new LedgerCatalog(zookeeper, layout, clock);
  const placement = new Placement(pool, clock, random);
  const reader = new LedgerReader(catalog, pool, clock, logger);
  const shared = { clock, logger, catalog, pool, placement, reader, recoveryGate: new ByteGate(MAX_RECOVERING_BYTES) };
  return new BookKeeperLedgerStore({ ...shared, repairer: new CopyRepairer(shared) }, quorums, random);
}
