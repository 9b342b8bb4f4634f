import { background } from '../background-pacer.ts';
import type { BufferLoan } from '../buffer-loan.ts';
import { StorageError } from '../errors.ts';
import type { Durability } from '../ledger/ledger-store.ts';
import { SerialQueue } from '../serial-queue.ts';
import { CachedTail } from './batch-cache.ts';
import type { CompactionProgress } from './compaction-progress.ts';
import { findEpochEnd } from './epoch-history.ts';
import type { LedgerChain, LedgerSummary } from './ledger-chain.ts';
import { type BatchFilter, type LedgerMerge, type MergedLedger, mergeBy, mergeLedgers } from './ledger-merge.ts';
import type { AbortedTransaction, AppendResult, EpochEnd, Log, ProducerState, TimedOffset } from './log.ts';
import { LogReader } from './log-reader.ts';
import type { LogOptions, LogServices } from './log-services.ts';
import { LogWriter } from './log-writer.ts';

/** An open ledger with only deleted records is closed from this size, so that frequent deletions cost no ledger each. */
const MIN_DELETED_BYTES_TO_ROLL = 1024 * 1024;

/** A log as a chain of ledgers. Beyond `Log` it has what retention and compaction need: operations on whole ledgers. */
export class SegmentedLog implements Log {
  readonly id: string;
  readonly #chain: LedgerChain;
  readonly #services: LogServices;
  readonly #writer: LogWriter;
  readonly #reader: LogReader;
  readonly #tail: CachedTail;
  readonly #watchers = new Set<() => void>();
  readonly #upkeep = new SerialQueue();
  #closed = false;

  private constructor(id: string, chain: LedgerChain, services: LogServices, options: LogOptions) {
    this.id = id;
    this.#chain = chain;
    this.#services = services;
    this.#tail = new CachedTail(services.cache);
    this.#writer = new LogWriter(chain, services, options, {
      stored: (batch) => {
        if (!options.uncached) this.#tail.add(batch);
        background.noteAppend(batch.length, this.#watchers.size > 0);
        this.#notify();
      },
      recovered: () => {
        this.uncacheBefore(Number.POSITIVE_INFINITY);
        this.#notify();
      },
    });
    this.#reader = new LogReader(chain, services, (ledger) => this.#writer.indexOf(ledger));
  }

  static async open(id: string, chain: LedgerChain, services: LogServices, options: LogOptions): Promise<SegmentedLog> {
    const log = new SegmentedLog(id, chain, services, options);
    await log.#writer.recover();
    return log;
  }

  get epoch(): number {
    return this.#chain.epoch;
  }

  get startOffset(): number {
    return this.#chain.startOffset;
  }

  get endOffset(): number {
    return this.#chain.endOffset;
  }

  get stableOffset(): number {
    return Math.max(this.#writer.oldestTransactionOffset ?? this.endOffset, this.startOffset);
  }

  get sizeBytes(): number {
    return this.#chain.ledgers.reduce((sum, ledger) => sum + ledger.totals.sizeBytes, 0);
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Oldest first. Only the last can be open. */
  get ledgers(): readonly LedgerSummary[] {
    return this.#chain.ledgers;
  }

  get compaction(): CompactionProgress {
    return this.#chain.compaction;
  }

  append(batch: Buffer, durability: Durability = this.#services.durability): Promise<AppendResult> {
    return this.#closed ? Promise.reject(this.#closedError()) : this.#writer.append(batch, durability);
  }

  async read(offset: number, maxBytes: number, loan?: BufferLoan): Promise<Buffer[]> {
    this.#checkReadable(offset);
    const batches =
      this.readCached(offset, maxBytes, loan) ?? (await this.#unlessClosed(this.#reader.read(offset, maxBytes, loan)));
    if (batches.length === 0) this.#checkReadable(offset);
    return batches;
  }

  readCached(offset: number, maxBytes: number, loan?: BufferLoan): Buffer[] | undefined {
    const { endOffset } = this;
    if (this.#closed || offset < this.startOffset || offset > endOffset) return undefined;
    return offset === endOffset ? [] : this.#tail.read(offset, maxBytes, loan);
  }

  async abortedBetween(fromOffset: number, toOffset: number): Promise<AbortedTransaction[]> {
    this.#checkOpen();
    return this.#reader.abortedBetween(fromOffset, toOffset);
  }

  producers(): ProducerState[] {
    return this.#writer.describeProducers();
  }

  async deleteBefore(offset: number): Promise<void> {
    await this.#upkeep.run(async () => {
      this.#checkReadable(Math.max(offset, this.startOffset));
      await this.sync();
      await this.#chain.raiseStart(offset);
    });
    const openBytes = this.#chain.openLedger?.totals.sizeBytes ?? 0;
    if (this.startOffset === this.endOffset && openBytes >= MIN_DELETED_BYTES_TO_ROLL) await this.roll();
    // A ledger stands for the gap after its last batch too. Deleting it sooner would move the start across that gap.
    await this.deleteLedgers((_, index) => (this.ledgers[index + 1]?.baseOffset ?? this.endOffset) <= this.startOffset);
  }

  /** Takes effect from the next append. */
  configure(options: LogOptions): void {
    this.#writer.options = options;
  }

  async findByTime(timestampMs: number): Promise<TimedOffset | undefined> {
    this.#checkOpen();
    return this.#unlessClosed(this.#reader.findByTime(timestampMs));
  }

  async findLatestTimestamp(): Promise<TimedOffset | undefined> {
    this.#checkOpen();
    return this.#unlessClosed(this.#reader.findLatestTimestamp());
  }

  endOfEpoch(epoch: number): EpochEnd | undefined {
    if (epoch < 0 || epoch > this.epoch) return undefined;
    if (epoch === this.epoch) return { epoch, endOffset: this.endOffset };
    return findEpochEnd(this.#chain.epochs, epoch, this.endOffset);
  }

  clampToEpoch(epoch: number, offset: number): number {
    return Math.min(offset, findEpochEnd(this.#chain.epochs, epoch, this.endOffset).endOffset);
  }

  watch(listener: () => void): () => void {
    const watcher = (): void => listener();
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  /** Gives up the cached batches that end at or before `offset`, for an owner that knows nobody will read them. */
  uncacheBefore(offset: number): void {
    this.#tail.dropBefore(offset);
  }

  sync(): Promise<void> {
    return this.#writer.sync();
  }

  /** Closes the open ledger, after the appends made so far. */
  async roll(): Promise<void> {
    this.#checkOpen();
    await this.#writer.roll();
  }

  /** Deletes those closed ledgers that `isSpent` picks, from anywhere in the log. */
  deleteLedgers(isSpent: (ledger: LedgerSummary, index: number) => boolean): Promise<void> {
    return this.#upkeep.run(async () => {
      this.#checkOpen();
      const spent = this.ledgers.filter((ledger, index) => !ledger.open && isSpent(ledger, index));
      await this.#chain.remove(spent);
      for (const ledger of spent) this.#forget(ledger);
    });
  }

  /** Swaps a closed ledger for a copy of what `filter` keeps. Offsets stay as they are. */
  rewrite(ledger: LedgerSummary, filter: BatchFilter): Promise<void> {
    return this.#upkeep.run(async () => {
      this.#checkOpen();
      if (ledger.open || !this.ledgers.includes(ledger)) return;
      await this.#swapIn(await this.#copy([ledger], mergeBy(filter)));
    });
  }

  /**
   * Swaps the leading ones of these neighbouring closed ledgers for one copy, and resolves to how many it took. Deletions
   * do not wait for the copying: if one takes a source meanwhile, this fails with `OFFSET_OUT_OF_RANGE`.
   */
  async merge(sources: readonly LedgerSummary[], merge: LedgerMerge): Promise<number> {
    const merged = await this.#copy(sources, merge);
    await this.#upkeep.run(() => this.#swapIn(merged));
    return merged.replaced.length;
  }

  recordCompaction(progress: CompactionProgress): Promise<void> {
    return this.#upkeep.run(async () => {
      this.#checkOpen();
      await this.#chain.recordCompaction(progress);
    });
  }

  /** Refuses new work, and resolves once the work under way has ended. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#upkeep.drained(), this.#writer.close()]);
    for (const ledger of this.ledgers) this.#services.indexes.forget(ledger.ledgerId);
    this.uncacheBefore(Number.POSITIVE_INFINITY);
    this.#notify();
    this.#watchers.clear();
  }

  /** Deleting the log takes ledgers from under a read, which is no fault of the store. */
  #unlessClosed<T>(reading: Promise<T>): Promise<T> {
    return reading.catch((error: unknown) => {
      throw this.#closed ? this.#closedError() : error;
    });
  }

  #copy(sources: readonly LedgerSummary[], merge: LedgerMerge): Promise<MergedLedger> {
    return mergeLedgers(this.#services, sources, merge, (source) => this.#checkOwned(source));
  }

  /** Runs in a turn of the upkeep. */
  async #swapIn({ copy, replaced }: MergedLedger): Promise<void> {
    try {
      for (const source of replaced) this.#checkOwned(source);
    } catch (error) {
      this.#services.collector.collect(copy.ledgerId);
      throw error;
    }
    await this.#chain.replace(replaced, copy);
    for (const ledger of replaced) this.#forget(ledger);
  }

  #checkOwned(ledger: LedgerSummary): void {
    this.#checkOpen();
    if (this.ledgers.includes(ledger)) return;
    throw new StorageError('OFFSET_OUT_OF_RANGE', `ledger ${ledger.ledgerId} has left the log ${this.id}`);
  }

  #forget(ledger: LedgerSummary): void {
    this.uncacheBefore(ledger.totals.endOffset);
    this.#services.indexes.forget(ledger.ledgerId);
  }

  #notify(): void {
    // A copy, because a watcher that adds another would otherwise be chased for ever.
    if (this.#watchers.size > 0) for (const watcher of [...this.#watchers]) watcher();
  }

  #checkReadable(offset: number): void {
    this.#checkOpen();
    if (offset >= this.startOffset && offset <= this.endOffset) return;
    throw new StorageError('OFFSET_OUT_OF_RANGE', `offset ${offset} is outside ${this.startOffset}..${this.endOffset}`);
  }

  #checkOpen(): void {
    if (this.#closed) throw this.#closedError();
  }

  #closedError(): StorageError {
    return new StorageError('CLOSED', `the log ${this.id} is closed`);
  }
}
