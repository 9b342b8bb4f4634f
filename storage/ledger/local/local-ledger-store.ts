import { DiskReserve } from '../../disk/disk-reserve.ts';
import { StorageError } from '../../errors.ts';
import type { Latencies } from '../../latencies.ts';
import type { LedgerId, LedgerOptions, LedgerStore, LedgerWriter, ReadRange } from '../ledger-store.ts';
import { numberedPath } from './file-names.ts';
import { FilePool } from './file-pool.ts';
import { Housekeeper } from './housekeeper.ts';
import { Journal } from './journal.ts';
import { JournalFiles } from './journal-files.ts';
import { recoverJournal } from './journal-recovery.ts';
import { LedgerFile } from './ledger-file.ts';
import { LedgerIds } from './ledger-ids.ts';
import { LedgerReader } from './ledger-reader.ts';
import { LocalLedgerWriter, type WriterHost } from './local-ledger-writer.ts';
import { Mover, type StoreParts } from './mover.ts';
import { loadCheckpoint } from './open-directories.ts';
import { PageCache } from './page-cache.ts';
import { ReadThread } from './read-thread.ts';
import { encodeRecord, RecordKind } from './record.ts';
import { type LocalLedgerStoreOptions, resolveSettings } from './settings.ts';
import { type StoreSnapshot, takeSnapshot } from './snapshot.ts';

export type { LocalLedgerStoreOptions } from './settings.ts';

export interface DiskLedgerStore extends LedgerStore {
  readonly reserve: DiskReserve;
  /** One at a time, and to be released before the store closes. */
  snapshot(): StoreSnapshot;
}

/** Opens or creates a store on this machine's disk. The caller must keep other processes out of both directories. */
export async function openLocalLedgerStore(options: LocalLedgerStoreOptions): Promise<DiskLedgerStore> {
  const settings = resolveSettings(options);
  const { checkpoint, unlisted } = await loadCheckpoint(settings);
  const reserve = await DiskReserve.open(settings, [settings.ledgerDirectory, settings.journalDirectory]);
  const journalFiles = new JournalFiles(settings, checkpoint.storeId);
  let idLimit: number;
  try {
    idLimit = await recoverJournal(settings, checkpoint, journalFiles, reserve);
    // Left by a move that did not commit, or replaced by one that did.
    for (const path of unlisted) await settings.disk.remove(path);
  } catch (error) {
    await journalFiles.close();
    throw error;
  }

  const context = {
    storeId: checkpoint.storeId,
    pool: new FilePool(settings.disk, settings.maxOpenFiles),
    pages: new PageCache(settings.indexCacheBytes),
  };
  const ledgerFiles = checkpoint.files.map(
    (summary) => new LedgerFile(numberedPath(settings.ledgerDirectory, summary.number, 'ledgers'), summary, context),
  );
  const journal = new Journal(settings, journalFiles, reserve);
  const reader = new LedgerReader(journalFiles, ledgerFiles, new ReadThread(settings));
  const parts = { settings, context, journalFiles, journal, reader, reserve, ids: new LedgerIds(journal, idLimit) };
  return new LocalLedgerStore(parts, new Housekeeper(parts, new Mover(parts, checkpoint)));
}

/**
 * Creating and closing a ledger leave no record. Only the process that allocated an id may create it, so every ledger
 * is in effect closed by a restart, and its length is that of the entries found.
 */
class LocalLedgerStore implements DiskLedgerStore {
  readonly maxEntryBytes: number;
  readonly #parts: StoreParts;
  readonly #housekeeper: Housekeeper;
  readonly #host: WriterHost;
  readonly #uncreatedIds = new Set<LedgerId>();
  #closing: Promise<void> | undefined;

  constructor(parts: StoreParts, housekeeper: Housekeeper) {
    this.maxEntryBytes = parts.settings.maxEntryBytes;
    this.#parts = parts;
    this.#housekeeper = housekeeper;
    this.#host = { journal: parts.journal, maxEntryBytes: this.maxEntryBytes, writers: new Map() };
  }

  get failure(): Error | undefined {
    return this.#parts.journal.failure;
  }

  get syncTimes(): Latencies {
    return this.#parts.journal.syncTimes;
  }

  get reserve(): DiskReserve {
    return this.#parts.reserve;
  }

  get shortage(): Error | undefined {
    return this.reserve.shortage;
  }

  snapshot(): StoreSnapshot {
    this.#checkOpen();
    return takeSnapshot(this.#parts);
  }

  async allocateId(): Promise<LedgerId> {
    this.#checkWritable();
    const id = await this.#parts.ids.next();
    this.#uncreatedIds.add(id);
    return id;
  }

  async create(id: LedgerId, options: LedgerOptions = {}): Promise<LedgerWriter> {
    this.#checkWritable();
    if (!this.#uncreatedIds.delete(id)) {
      throw new StorageError('FENCED', `Ledger ${id} was already created or recovered, or was not allocated here`);
    }
    const writer = new LocalLedgerWriter(id, this.#host, options);
    this.#host.writers.set(id, writer);
    return writer;
  }

  async read(id: LedgerId, range: ReadRange): Promise<Buffer[]> {
    this.#checkOpen();
    return this.#parts.reader.read(id, range);
  }

  async recover(id: LedgerId): Promise<number> {
    this.#checkOpen();
    this.#uncreatedIds.delete(id);
    await this.#host.writers.get(id)?.finish('fenced');
    this.#checkOpen();
    return this.#parts.reader.countEntries(id);
  }

  async delete(id: LedgerId): Promise<void> {
    this.#checkWritable();
    const { journal, ids } = this.#parts;
    // A record for an id that is still to be handed out would delete that future ledger on replay.
    if (!ids.mayHaveIssued(id)) return;
    this.#uncreatedIds.delete(id);
    this.#host.writers.get(id)?.refuseAppends('deleted');
    await journal.appendOwn(encodeRecord(RecordKind.Delete, id, 0, []));
    this.#host.writers.delete(id);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const { journal, journalFiles, reader, context } = this.#parts;
    const earlierFailure = journal.failure;
    for (const writer of this.#host.writers.values()) writer.refuseAppends('closed');
    try {
      await this.#housekeeper.close();
    } catch (error) {
      // That one has been reported already, and must not get in the way of shutting down.
      if (error !== earlierFailure) throw error;
    } finally {
      await journal.drained();
      await reader.close();
      await journalFiles.close();
      await context.pool.close();
    }
  }

  #checkOpen(): void {
    if (this.#closing !== undefined) throw new StorageError('CLOSED', 'The ledger store is closed');
  }

  #checkWritable(): void {
    this.#checkOpen();
    if (this.failure !== undefined) throw this.failure;
  }
}
