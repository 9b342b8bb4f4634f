import { type DiskReserve, isOutOfSpace } from '../../disk/disk-reserve.ts';
import { isStorageError, type StorageError } from '../../errors.ts';
import { Latencies } from '../../latencies.ts';
import { writesStopped } from './failures.ts';
import { digestOf, encodeGroupHeader, isBefore, type JournalPoint } from './group.ts';
import type { JournalFile } from './journal-file.ts';
import type { JournalFiles } from './journal-files.ts';
import { type Claimant, type Queued, refuseQueued, type Waiter, weakestClaim } from './journal-queue.ts';
import { type EncodedRecord, RecordKind } from './record.ts';
import type { Settings } from './settings.ts';

/** Bounds the time that one group keeps the event loop busy. */
const MAX_GROUP_RECORDS = 4096;

/** The store's own records, which a deletion or a new ledger cannot do without. */
const STORE: Claimant = { claim: 'freeing', onRefused() {} };

interface SyncCaller extends Omit<Waiter, 'syncThrough'> {
  /** The last file that it needs on disk, if that is not everything written. */
  readonly lastFile: JournalFile | undefined;
}

interface Group {
  readonly records: EncodedRecord[];
  /** How many places in the queue it stands for, with those of refused records. */
  readonly count: number;
  readonly bodyBytes: number;
  readonly sealsFile: boolean;
}

/**
 * Group commit. One loop writes whatever has queued up as a group; another syncs whatever has been written. They run
 * side by side, so the next groups are written during a sync, and an append that needs no sync waits for none.
 */
export class Journal {
  /** Called when there is new work for the background. */
  onWritten: (bytes: number, sealedFile: boolean) => void = () => {};
  readonly syncTimes = new Latencies();
  readonly #settings: Settings;
  readonly #files: JournalFiles;
  readonly #reserve: DiskReserve;
  #failure: StorageError | undefined;
  /** Records stay here until their write has finished. */
  #queue: Queued[] = [];
  #unsynced: Waiter[] = [];
  #syncCallers: SyncCaller[] = [];
  /** For each file that this process has sealed, how many records had been written by then. */
  readonly #countsAtSeal = new WeakMap<JournalFile, number>();
  /** Records are numbered from 1 in the order of `append`. */
  #appendedCount = 0;
  #writtenCount = 0;
  #syncedCount = 0;
  /** How many records a group on file says are synced. */
  #vouchedCount: number;
  #synced: JournalPoint;
  #emptyGroupWanted = false;
  #sealWanted = false;
  #writing: Promise<void> | undefined;
  #syncing: Promise<void> | undefined;

  /** All of `files` must be on disk. */
  constructor(settings: Settings, files: JournalFiles, reserve: DiskReserve) {
    this.#reserve = reserve;
    this.#settings = settings;
    this.#files = files;
    this.#synced = this.#end();
    // The last process may have died before it could vouch for its last records.
    this.#vouchedCount = files.active.recordCount > 0 ? -1 : 0;
  }

  get failure(): StorageError | undefined {
    return this.#failure;
  }

  /** The number that the next record gets. */
  get nextNumber(): number {
    return this.#appendedCount + 1;
  }

  get syncedCount(): number {
    return this.#syncedCount;
  }

  /** Whether so many sealed files are still to be flushed that appends wait. A full disk may have no room to flush. */
  get backlogged(): boolean {
    return this.#files.all.length - 1 > this.#settings.maxSealedFiles && this.#reserve.shortage === undefined;
  }

  /** Resolves once the record is written, and the record numbered `syncThrough` (0 for none) is on disk. */
  append(record: EncodedRecord, syncThrough: number, claimant: Claimant): Promise<void> {
    if (this.#failure !== undefined) return Promise.reject(this.#failure);
    this.#appendedCount++;
    return new Promise((resolve, reject) => {
      const settle = record.kind === RecordKind.Delete ? this.#applyingDelete(record.ledgerId, resolve) : resolve;
      this.#queue.push({ record, waiter: { syncThrough, resolve: settle, reject }, claimant });
      this.resume();
    });
  }

  /** For a record that is no entry. Resolves once it is on disk. */
  appendOwn(record: EncodedRecord): Promise<void> {
    return this.append(record, this.nextNumber, STORE);
  }

  /** Resolves once everything that has been written by now is on disk, or at least all up to the end of `lastFile`. */
  syncWritten(lastFile?: JournalFile): Promise<void> {
    if (this.#failure !== undefined) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#syncCallers.push({ resolve, reject, lastFile });
      this.#startSyncing();
    });
  }

  /** Has the file in use sealed, however little it holds. */
  requestSeal(): void {
    this.#sealWanted = true;
    this.resume();
  }

  /** Syncs, and has that recorded. Otherwise later damage to the last records would look like a torn tail. */
  async vouch(): Promise<void> {
    if (this.#vouchedCount === this.#writtenCount) return;
    await this.syncWritten();
    this.#emptyGroupWanted = true;
    this.resume();
  }

  /** Starts writing, if there is something to write and room for it. */
  resume(): void {
    this.#writing ??= this.#writeLoop();
  }

  /** Resolves once no write or sync is under way. */
  async drained(): Promise<void> {
    while (this.#writing !== undefined || this.#syncing !== undefined) await (this.#writing ?? this.#syncing);
  }

  /** For good: after a failed sync the kernel may have dropped the pages, and a second sync would report success. */
  stop(cause: unknown): StorageError {
    if (this.#failure !== undefined) return this.#failure;
    const failure = writesStopped(cause);
    this.#failure = failure;
    this.#settings.logger.error({ err: failure }, 'The ledger store has stopped taking writes');
    const waiters = [...this.#unsynced, ...this.#queue.map(({ waiter }) => waiter), ...this.#syncCallers];
    this.#unsynced = [];
    this.#queue = [];
    this.#syncCallers = [];
    for (const waiter of waiters) waiter.reject(failure);
    return failure;
  }

  /** In the same step as the sync, so that no checkpoint can cover a deletion that has not been applied. */
  #applyingDelete(id: number, resolve: () => void): () => void {
    return () => {
      this.#files.applyDelete(id);
      resolve();
    };
  }

  #end(): JournalPoint {
    const { generation, end } = this.#files.active;
    return { generation, position: end };
  }

  async #writeLoop(): Promise<void> {
    // Lets the caller's other appends join the group.
    await undefined;
    try {
      while (this.#failure === undefined) {
        if (this.#files.active.sealed && !(await this.#startFile())) break;
        if (this.backlogged || (this.#queue.length === 0 && !this.#sealWanted && !this.#emptyGroupWanted)) break;
        const { shortage } = this.#reserve;
        if (shortage !== undefined) refuseQueued(this.#queue, undefined, shortage);
        await this.#writeGroup();
      }
    } catch (error) {
      this.stop(error);
    }
    this.#writing = undefined;
  }

  /** False if not even the reserve has room for it. The next `resume` tries again. */
  async #startFile(): Promise<boolean> {
    const start = (): Promise<void> => this.#files.start(this.#files.active.generation + 1);
    try {
      await this.#reserve.spend(this.#settings.journalDirectory, 'freeing', start);
    } catch (error) {
      if (!isStorageError(error, 'FULL')) throw error;
      refuseQueued(this.#queue, 'freeing', error);
      this.#leaveQueue(this.#queue.length);
      return false;
    }
    this.#sealWanted = false;
    this.onWritten(0, true);
    return true;
  }

  #nextGroup(): Group {
    const { groupBytes, fileBytes, fileRecords } = this.#settings;
    const file = this.#files.active;
    const records: EncodedRecord[] = [];
    let count = 0;
    let bodyBytes = 0;
    const fillsFile = (): boolean =>
      file.end + bodyBytes >= fileBytes || file.recordCount + records.length >= fileRecords;
    for (const { record } of this.#queue) {
      count++;
      if (record === undefined) continue;
      records.push(record);
      bodyBytes += record.bytes;
      if (bodyBytes >= groupBytes || records.length >= MAX_GROUP_RECORDS || fillsFile()) break;
    }
    // A group is whole or absent, so its order is free. Side by side, a ledger's entries take fewer reads.
    records.sort((a, b) => a.ledgerId - b.ledgerId);
    return { records, count, bodyBytes, sealsFile: this.#sealWanted || fillsFile() };
  }

  async #writeGroup(): Promise<void> {
    const file = this.#files.active;
    const group = this.#nextGroup();
    const { records, bodyBytes, sealsFile } = group;
    if (records.length === 0 && !this.#sealWanted && !this.#emptyGroupWanted) return this.#leaveQueue(group.count);
    const vouchedCount = this.#syncedCount;
    this.#emptyGroupWanted = false;
    const header = { position: file.end, bodyBytes, digest: digestOf(records), synced: this.#synced, sealsFile };
    const parts = [encodeGroupHeader(header, file.seed)];
    for (const record of records) for (const part of record.parts) parts.push(part);

    try {
      await file.handle.write(parts, file.end);
    } catch (error) {
      if (!isOutOfSpace(error)) throw error;
      return this.#makeRoom(group, this.#reserve.noteFull(error));
    }
    if (this.#failure !== undefined) return;
    file.addGroup(records, sealsFile);
    this.#vouchedCount = vouchedCount;
    this.#leaveQueue(group.count);
    if (sealsFile) this.#countsAtSeal.set(file, this.#writtenCount);
    this.onWritten(bodyBytes, false);
  }

  /**
   * Draws on the reserve for a group, or else refuses its weakest records. What was written of it lies beyond the file's
   * end like a torn tail, and the next group goes over it.
   */
  async #makeRoom({ count, bodyBytes, sealsFile }: Group, shortage: StorageError): Promise<void> {
    const claim = weakestClaim(this.#queue.slice(0, count), count > 0 || sealsFile ? 'freeing' : 'state');
    if (claim !== undefined && (await this.#reserve.release(this.#settings.journalDirectory, claim, bodyBytes))) return;
    refuseQueued(this.#queue, claim, shortage);
    if (claim === 'freeing') this.#sealWanted = false;
  }

  #leaveQueue(count: number): void {
    this.#writtenCount += count;
    for (const { waiter } of this.#queue.splice(0, count)) this.#settleOrHold(waiter);
    if (this.#unsynced.length > 0) this.#startSyncing();
  }

  #settleOrHold(waiter: Waiter): void {
    if (waiter.syncThrough <= this.#syncedCount) waiter.resolve();
    else this.#unsynced.push(waiter);
  }

  #startSyncing(): void {
    this.#syncing ??= this.#syncLoop();
  }

  async #syncLoop(): Promise<void> {
    try {
      do await this.#syncOnce();
      while (this.#unsynced.length > 0 || this.#syncCallers.length > 0);
    } catch (error) {
      this.stop(error);
    }
    this.#syncing = undefined;
  }

  /** Everything written, unless all who wait is one caller that asks for less. */
  #nextSync(): { target: JournalPoint; writtenCount: number } {
    const file = this.#unsynced.length === 0 && this.#syncCallers.length === 1 && this.#syncCallers[0]?.lastFile;
    const writtenCount = file ? this.#countsAtSeal.get(file) : undefined;
    if (!file || writtenCount === undefined) return { target: this.#end(), writtenCount: this.#writtenCount };
    const target = { generation: file.generation, position: file.end };
    return isBefore(this.#synced, target)
      ? { target, writtenCount }
      : { target: this.#synced, writtenCount: this.#syncedCount };
  }

  async #syncOnce(): Promise<void> {
    // A sync covers only what was written before it began.
    const { target, writtenCount } = this.#nextSync();
    const callerCount = this.#syncCallers.length;
    const from = this.#synced;
    const dirty = this.#files.all.filter(
      ({ generation, end }) => generation <= target.generation && isBefore(from, { generation, position: end }),
    );
    const startMs = performance.now();
    for (const file of dirty) await file.handle.sync();
    // A file's name is stored in its directory. Without this a power cut could drop a whole file of acknowledged entries.
    if (target.generation > from.generation) await this.#settings.disk.syncDirectory(this.#settings.journalDirectory);
    if (dirty.length > 0) this.syncTimes.observe(performance.now() - startMs);

    this.#synced = target;
    this.#syncedCount = writtenCount;
    for (const waiter of this.#unsynced.splice(0)) this.#settleOrHold(waiter);
    for (const caller of this.#syncCallers.splice(0, callerCount)) caller.resolve();
  }
}
