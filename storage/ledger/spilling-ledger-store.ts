import { isStorageError, StorageError } from '../errors.ts';
import type { Logger } from '../logger.ts';
import { joinUnpooled } from './join-unpooled.ts';
import type { LedgerId, LedgerStore, LedgerWriter, ReadRange } from './ledger-store.ts';

/** What an entry in memory costs beyond its bytes. */
const ENTRY_OVERHEAD_BYTES = 128;
/** A spill goes on until this share of the limit is left in memory, so that spills are few and large. */
const LOW_WATER = 0.75;
const RESOLVED = Promise.resolve();

/** Gives out ledgers of the backing store that the next start deletes. */
export interface ScratchLedgers {
  allocateUnowned(): Promise<LedgerId>;
  collect(id: LedgerId): void;
}

interface Spill {
  readonly backingId: LedgerId;
  readonly firstEntry: number;
  readonly entryCount: number;
}

/** The first `spilledCount` entries are in `spills`, and the rest in `entries`. */
interface Ledger {
  readonly spills: Spill[];
  spilledCount: number;
  entries: Buffer[];
  heldBytes: number;
  refusal: Error | undefined;
  deleted: boolean;
}

export interface SpillingOptions {
  readonly backing: LedgerStore;
  readonly scratch: ScratchLedgers;
  readonly maxHeldBytes: number;
  readonly logger: Logger;
}

const costOf = (entry: Buffer): number => entry.length + ENTRY_OVERHEAD_BYTES;

/** Ledgers that need not outlive the process. They stay in memory, and past a limit the largest move to another store. */
export class SpillingLedgerStore implements LedgerStore {
  readonly maxEntryBytes: number;
  readonly failure = undefined;
  readonly #options: SpillingOptions;
  readonly #ledgers = new Map<LedgerId, Ledger>();
  #lastId = 0;
  #heldBytes = 0;
  #spilling: Promise<void> | undefined;
  #lastSpillFailed = false;
  /** That failure counts only until the backing store has room again. */
  #failedInShortage = false;

  constructor(options: SpillingOptions) {
    this.#options = options;
    this.maxEntryBytes = options.backing.maxEntryBytes;
  }

  get heldBytes(): number {
    return this.#heldBytes;
  }

  async allocateId(): Promise<LedgerId> {
    return ++this.#lastId;
  }

  async create(id: LedgerId): Promise<LedgerWriter> {
    const ledger: Ledger = {
      spills: [],
      spilledCount: 0,
      entries: [],
      heldBytes: 0,
      refusal: undefined,
      deleted: false,
    };
    this.#ledgers.set(id, ledger);
    const sync = async (): Promise<void> => {
      await this.#spilling;
      if (ledger.refusal && !isStorageError(ledger.refusal, 'FULL')) throw ledger.refusal;
    };
    return {
      append: (parts) => this.#append(ledger, parts),
      sync,
      close: async () => {
        await sync();
        if (ledger.refusal) throw ledger.refusal;
        ledger.refusal = new StorageError('CLOSED', `ledger ${id} is closed`);
      },
    };
  }

  async read(id: LedgerId, { firstEntry, lastEntry, maxBytes }: ReadRange): Promise<Buffer[]> {
    const ledger = this.#ledgers.get(id);
    if (!ledger) throw new StorageError('NO_SUCH_LEDGER', `there is no ledger ${id}`);
    const spill = ledger.spills.find((candidate) => firstEntry < candidate.firstEntry + candidate.entryCount);
    if (spill) {
      return this.#options.backing.read(spill.backingId, {
        firstEntry: firstEntry - spill.firstEntry,
        lastEntry: Math.min(lastEntry - spill.firstEntry, spill.entryCount - 1),
        maxBytes,
      });
    }
    const entries: Buffer[] = [];
    for (let entryId = firstEntry, bytes = 0; entryId <= lastEntry && (bytes < maxBytes || bytes === 0); entryId++) {
      const entry = ledger.entries[entryId - ledger.spilledCount] as Buffer;
      entries.push(entry);
      bytes += entry.length;
    }
    return entries;
  }

  async recover(id: LedgerId): Promise<number> {
    const ledger = this.#ledgers.get(id);
    if (!ledger) return 0;
    ledger.refusal ??= new StorageError('FENCED', `ledger ${id} was recovered`);
    return ledger.spilledCount + ledger.entries.length;
  }

  async delete(id: LedgerId): Promise<void> {
    const ledger = this.#ledgers.get(id);
    if (!ledger) return;
    this.#ledgers.delete(id);
    this.#heldBytes -= ledger.heldBytes;
    ledger.deleted = true;
    ledger.refusal ??= new StorageError('CLOSED', `ledger ${id} was deleted`);
    for (const { backingId } of ledger.spills) this.#options.scratch.collect(backingId);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#ledgers.keys()].map((id) => this.delete(id)));
    await this.#spilling;
  }

  /** While a spill runs, appends wait for it, which holds producers back. They share one promise, and so keep their order. */
  #append(ledger: Ledger, parts: readonly Buffer[]): Promise<void> {
    const isOverLimit = this.#heldBytes > this.#options.maxHeldBytes;
    if (!isOverLimit || (this.#failedInShortage && !this.#options.backing.shortage)) this.#lastSpillFailed = false;
    if (this.#lastSpillFailed) {
      ledger.refusal ??= new StorageError('FULL', 'transient messages fill their memory, and the disk takes no more');
    }
    if (isOverLimit) this.#startSpilling();
    const { refusal } = ledger;
    if (refusal) return (this.#spilling ?? RESOLVED).then(() => Promise.reject(refusal));

    const entry = joinUnpooled(parts);
    ledger.entries.push(entry);
    ledger.heldBytes += costOf(entry);
    this.#heldBytes += costOf(entry);
    return this.#spilling ?? RESOLVED;
  }

  #startSpilling(): void {
    if (this.#spilling) return;
    this.#spilling = this.#spillLargest();
    this.#spilling.then(() => {
      this.#spilling = undefined;
    });
  }

  async #spillLargest(): Promise<void> {
    let excessBytes = this.#heldBytes - this.#options.maxHeldBytes * LOW_WATER;
    const spills: Promise<void>[] = [];
    for (const ledger of [...this.#ledgers.values()].sort((a, b) => b.heldBytes - a.heldBytes)) {
      if (excessBytes <= 0) break;
      excessBytes -= ledger.heldBytes;
      spills.push(this.#spill(ledger));
    }
    const failure = (await Promise.allSettled(spills)).find((outcome) => outcome.status === 'rejected');
    if (failure && !this.#lastSpillFailed) {
      this.#options.logger.error({ err: failure.reason }, 'could not move transient messages to disk');
    }
    this.#lastSpillFailed = failure !== undefined;
    this.#failedInShortage = this.#options.backing.shortage !== undefined;
  }

  async #spill(ledger: Ledger): Promise<void> {
    const { backing, scratch } = this.#options;
    if (backing.shortage) throw backing.shortage;
    const moving = [...ledger.entries];
    const backingId = await scratch.allocateUnowned();
    try {
      const writer = await backing.create(backingId);
      await Promise.all(moving.map((entry) => writer.append([entry], 'os')));
    } catch (error) {
      scratch.collect(backingId);
      throw error;
    }
    if (ledger.deleted) {
      scratch.collect(backingId);
      return;
    }
    const movedBytes = moving.reduce((sum, entry) => sum + costOf(entry), 0);
    ledger.spills.push({ backingId, firstEntry: ledger.spilledCount, entryCount: moving.length });
    ledger.spilledCount += moving.length;
    ledger.entries = ledger.entries.slice(moving.length);
    ledger.heldBytes -= movedBytes;
    this.#heldBytes -= movedBytes;
  }
}
