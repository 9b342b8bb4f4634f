import type { Clock } from '../../../clock.ts';
import { pause } from '../../../deadline.ts';
import { StorageError } from '../../../errors.ts';
import { isZooKeeperError, type ZooKeeper, ZooKeeperError } from '../../../zookeeper/zookeeper.ts';
import type { LedgerId } from '../../ledger-store.ts';
import { type Layout, MAX_LEDGER_ID, parentOf } from './layout.ts';
import { decodeMetadata, encodeMetadata, type LedgerMetadata, LedgerState } from './ledger-metadata.ts';
import { createIfMissing, createUnder, deleteIfPresent, NO_DATA } from './nodes.ts';

const MAX_CACHED_LEDGERS = 10_000;
/** No attempt starts later than this after the first. */
const RETRY_FOR_MS = 5000;
const RETRY_PAUSE_MS = 100;

export interface StoredMetadata {
  readonly metadata: LedgerMetadata;
  readonly version: number;
}

export function noSuchLedger(id: LedgerId): StorageError {
  return new StorageError('NO_SUCH_LEDGER', `there is no ledger ${id}`);
}

/**
 * The ledgers' metadata in ZooKeeper.
 *
 * The node that yields an id stays as its reservation, and creating the ledger ends with taking that away. Whoever takes
 * it first stops the creation for good. A closed, empty ledger would do so only until it is deleted, and a log deletes
 * an empty ledger at once.
 */
export class LedgerCatalog {
  readonly #zookeeper: ZooKeeper;
  readonly #layout: Layout;
  readonly #clock: Clock;
  /** In order of use. */
  readonly #cache = new Map<LedgerId, StoredMetadata>();
  #isClosed = false;

  constructor(zookeeper: ZooKeeper, layout: Layout, clock: Clock) {
    this.#zookeeper = zookeeper;
    this.#layout = layout;
    this.#clock = clock;
  }

  async reserveId(): Promise<LedgerId> {
    const { root, reservationPrefix } = this.#layout;
    const path = await this.#persist('allocate a ledger id', () =>
      createUnder(this.#zookeeper, root, reservationPrefix, NO_DATA, 'ephemeral-sequential'),
    );
    const id = Number(path.slice(reservationPrefix.length));
    if (id > 0 && id <= MAX_LEDGER_ID) return id;
    await this.#persist('give up a ledger id', () => deleteIfPresent(this.#zookeeper, path));
    if (id === 0) return this.reserveId();
    throw new StorageError('FULL', `the BookKeeper cluster at ${root} has used up its 31-bit ledger ids`);
  }

  async create(id: LedgerId, metadata: LedgerMetadata): Promise<StoredMetadata> {
    const path = this.#layout.ledger(id);
    const isOurs = await this.#persist(`create ledger ${id}`, async () => {
      if (await createIfMissing(this.#zookeeper, this.#layout.root, path, encodeMetadata(metadata))) return true;
      const found = (await this.#fetchLatest(id))?.metadata;
      return found?.creatorToken === metadata.creatorToken && found.state === LedgerState.open;
    });
    if (!isOurs) throw new StorageError('FENCED', `ledger ${id} exists already`);
    let attempts = 0;
    const hadReservation = await this.#persist(`create ledger ${id}`, () => {
      attempts++;
      return deleteIfPresent(this.#zookeeper, this.#layout.reservation(id));
    });
    if (hadReservation) return this.#remember(id, { metadata, version: 0 });
    await this.delete(id);
    // An attempt whose answer was lost may have taken the reservation, or someone else may have.
    if (attempts > 1) throw new StorageError('UNAVAILABLE', `ZooKeeper was lost while ledger ${id} was being created`);
    throw new StorageError('FENCED', `ledger ${id} was recovered, deleted or given up before it was created`);
  }

  /** As it was at some time. Undefined only if the ledger does not exist now. */
  async lookUp(id: LedgerId): Promise<StoredMetadata | undefined> {
    const cached = this.#cache.get(id);
    if (cached) return this.#remember(id, cached);
    return this.#persist(`read the metadata of ledger ${id}`, async () => {
      return (await this.#fetch(id)) ?? this.#fetchLatest(id);
    });
  }

  /** As it is now. */
  reload(id: LedgerId): Promise<StoredMetadata | undefined> {
    return this.#persist(`read the metadata of ledger ${id}`, () => this.#fetchLatest(id));
  }

  /** After this, a ledger that does not exist never gets a writer. */
  async forbidCreation(id: LedgerId): Promise<void> {
    await this.#persist(`fence ledger ${id}`, () => deleteIfPresent(this.#zookeeper, this.#layout.reservation(id)));
  }

  /**
   * Compare-and-set. After a conflict or a lost answer, `change` is applied again to what is stored then, which may be
   * its own result. It returns undefined to leave that as it is.
   */
  update(
    id: LedgerId,
    known: StoredMetadata,
    change: (current: LedgerMetadata) => LedgerMetadata | undefined,
  ): Promise<StoredMetadata> {
    let attempts = 0;
    return this.#persist(`update the metadata of ledger ${id}`, async () => {
      const current = attempts++ === 0 ? known : await this.#fetchLatest(id);
      if (!current) throw noSuchLedger(id);
      const metadata = change(current.metadata);
      if (!metadata) return current;
      const version = await this.#zookeeper.set(this.#layout.ledger(id), encodeMetadata(metadata), current.version);
      return this.#remember(id, { metadata, version });
    });
  }

  /** Bookies find by themselves that a ledger has no metadata, and drop its entries. */
  async delete(id: LedgerId): Promise<void> {
    const path = this.#layout.ledger(id);
    await this.forbidCreation(id);
    await this.#persist(`delete ledger ${id}`, () => deleteIfPresent(this.#zookeeper, path));
    this.#cache.delete(id);
    try {
      await this.#zookeeper.delete(parentOf(path));
      await this.#zookeeper.delete(parentOf(parentOf(path)));
    } catch {
      // Nearly always because other ledgers are in it. An empty directory that stays does no harm.
    }
  }

  /** Asks AutoRecovery to check the ledger's copies. It checks all of them, so an earlier request is as good. */
  async markUnderReplicated(id: LedgerId, bookie: string): Promise<void> {
    const path = this.#layout.underReplicatedLedger(id);
    const data = Buffer.from(`replica: ${JSON.stringify(bookie)}\n`);
    await this.#persist(`mark ledger ${id}`, () => createIfMissing(this.#zookeeper, this.#layout.root, path, data));
  }

  /** Ends the retries. */
  close(): void {
    this.#isClosed = true;
  }

  async #fetch(id: LedgerId): Promise<StoredMetadata | undefined> {
    const node = await this.#zookeeper.get(this.#layout.ledger(id));
    if (node) return this.#remember(id, { metadata: decodeMetadata(id, node.data), version: node.version });
    this.#cache.delete(id);
    return undefined;
  }

  async #fetchLatest(id: LedgerId): Promise<StoredMetadata | undefined> {
    await this.#zookeeper.sync();
    return this.#fetch(id);
  }

  #remember(id: LedgerId, stored: StoredMetadata): StoredMetadata {
    this.#cache.delete(id);
    this.#cache.set(id, stored);
    if (this.#cache.size > MAX_CACHED_LEDGERS) this.#cache.delete(this.#cache.keys().next().value as LedgerId);
    return stored;
  }

  /** Repeats `attempt` while ZooKeeper is out of reach, or the node changes under it. */
  async #persist<T>(action: string, attempt: () => Promise<T>): Promise<T> {
    const giveUpAtMs = this.#clock.nowMs() + RETRY_FOR_MS;
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (cause) {
        if (!(cause instanceof ZooKeeperError)) throw cause;
        const isLast = this.#isClosed || (failures > 0 && this.#clock.nowMs() >= giveUpAtMs);
        if (isLast || isZooKeeperError(cause, 'REFUSED')) {
          throw new StorageError('UNAVAILABLE', `could not ${action}: ${(cause as Error).message}`, { cause });
        }
        if (failures > 0) await pause(this.#clock, RETRY_PAUSE_MS);
      }
    }
  }
}
