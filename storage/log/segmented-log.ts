import { background } from '../background-pacer.ts';
import type { BufferLoan } from '../buffer-loan.ts';
import { StorageError } from '../errors.ts';
import type { Durability } from '../ledger/ledger-store.ts';
import { isTransactional } from '../records/marker.ts';
import type { Restable } from './awake-logs.ts';
import type { CompactionProgress } from './compaction-progress.ts';
import { findEpochEnd } from './epoch-history.ts';
import type { LedgerChain, LedgerSummary } from './ledger-chain.ts';
import { type BatchFilter, type LedgerMerge, type MergedLedger, mergeBy, mergeLedgers } from './ledger-merge.ts';
import type { AbortedTransaction, AppendResult, EpochEnd, Log, ProducerState, TimedOffset } from './log.ts';
import { type DueMsOf, LogParts, PackedParts } from './log-parts.ts';
import type { LogOptions, LogServices } from './log-services.ts';

/** An open ledger with only deleted records is closed from this size, so that frequent deletions cost no ledger each. */
const MIN_DELETED_BYTES_TO_ROLL = 1024 * 1024;

/**
 * A log as a chain of ledgers. Beyond `Log` it has what retention and compaction need: operations on whole ledgers. One
 * that `mayRest` has its parts packed away while others are busier, and unpacked by its next use.
 */
export class SegmentedLog implements Log, Restable {
  readonly id: string;
  readonly epoch: number;
  readonly #services: LogServices;
  #options: LogOptions;
  #state: LogParts | PackedParts;
  #watchers: Set<() => void> | undefined;
  #plainFrom: number | undefined;
  #wasUsed = false;
  #closed = false;

  private constructor(id: string, chain: LedgerChain, services: LogServices, options: LogOptions) {
    this.id = id;
    this.epoch = chain.epoch;
    this.#services = services;
    this.#options = options;
    this.#state = new LogParts(chain, services, options, (bytes) => this.#onGrown(bytes));
  }

  static async open(id: string, chain: LedgerChain, services: LogServices, options: LogOptions): Promise<SegmentedLog> {
    const log = new SegmentedLog(id, chain, services, options);
    await log.#parts.writer.recover();
    log.#plainFrom = log.endOffset;
    if (options.mayRest) services.awake.add(log);
    return log;
  }

  get startOffset(): number {
    return this.#state.startOffset;
  }

  get endOffset(): number {
    return this.#state.endOffset;
  }

  get stableOffset(): number {
    return this.#state.stableOffset;
  }

  get sizeBytes(): number {
    return this.#parts.chain.ledgers.reduce((sum, ledger) => sum + ledger.totals.sizeBytes, 0);
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Oldest first. Only the last can be open. After a rest they are other objects, except within `whileAwake`. */
  get ledgers(): readonly LedgerSummary[] {
    return this.#parts.chain.ledgers;
  }

  /** As `ledgers`, for an onlooker: it neither wakes the log nor keeps it awake. */
  peekLedgers(): readonly LedgerSummary[] {
    const state = this.#state;
    return (state instanceof LogParts ? state.chain : state.copyOfChain(this.id, this.#services)).ledgers;
  }

  /** No batch from this offset on is a transaction's. Nothing stored says so, so it is never below the end at opening. */
  get plainFrom(): number {
    return this.#plainFrom ?? Number.POSITIVE_INFINITY;
  }

  get compaction(): CompactionProgress {
    return this.#parts.chain.compaction;
  }

  append(
    batch: Buffer,
    durability: Durability = this.#services.durability,
    isChecksumFresh = false,
    mayFollow?: () => boolean,
  ): Promise<AppendResult> {
    if (isTransactional(batch)) this.#plainFrom = undefined;
    return this.#closed
      ? Promise.reject(this.#closedError())
      : this.#parts.writer.append(batch, durability, isChecksumFresh, mayFollow);
  }

  async settle(): Promise<void> {
    this.#checkOpen();
    await this.#parts.writer.settle();
  }

  async read(offset: number, maxBytes: number, loan?: BufferLoan): Promise<Buffer[]> {
    this.#checkReadable(offset);
    const batches =
      this.readCached(offset, maxBytes, loan) ??
      (await this.#unlessClosed(this.#parts.reader.read(offset, maxBytes, loan)));
    if (batches.length === 0) this.#checkReadable(offset);
    return batches;
  }

  /** As `read`, for an onlooker: it wins the log no share of the cache. */
  async peek(offset: number, maxBytes: number, loan: BufferLoan): Promise<Buffer[]> {
    this.#checkReadable(offset);
    const { tail, reader } = this.#parts;
    return tail.read(offset, maxBytes, loan) ?? this.#unlessClosed(reader.read(offset, maxBytes, loan));
  }

  readCached(offset: number, maxBytes: number, loan?: BufferLoan): Buffer[] | undefined {
    const { endOffset } = this;
    if (this.#closed || offset < this.startOffset || offset > endOffset) return undefined;
    if (offset === endOffset) return [];
    const { tail } = this.#parts;
    tail.noteReader();
    return tail.read(offset, maxBytes, loan);
  }

  async abortedBetween(fromOffset: number, toOffset: number): Promise<AbortedTransaction[]> {
    this.#checkOpen();
    return this.whileAwake(this.#parts.reader.abortedBetween(fromOffset, toOffset));
  }

  producers(): ProducerState[] {
    return this.#parts.writer.describeProducers();
  }

  async deleteBefore(offset: number): Promise<void> {
    await this.#parts.upkeep.run(async () => {
      this.#checkReadable(Math.max(offset, this.startOffset));
      await this.sync();
      await this.#parts.chain.raiseStart(offset);
    });
    const openBytes = this.#parts.chain.openLedger?.totals.sizeBytes ?? 0;
    if (this.startOffset === this.endOffset && openBytes >= MIN_DELETED_BYTES_TO_ROLL) await this.roll();
    // A ledger stands for the gap after its last batch too. Deleting it sooner would move the start across that gap.
    await this.deleteLedgers((_, index) => (this.ledgers[index + 1]?.baseOffset ?? this.endOffset) <= this.startOffset);
  }

  /** Takes effect from the next append. */
  configure(options: LogOptions): void {
    this.#options = options;
    if (this.#state instanceof LogParts) this.#state.writer.options = options;
  }

  async findByTime(timestampMs: number): Promise<TimedOffset | undefined> {
    this.#checkOpen();
    return this.#unlessClosed(this.#parts.reader.findByTime(timestampMs));
  }

  async findLatestTimestamp(): Promise<TimedOffset | undefined> {
    this.#checkOpen();
    return this.#unlessClosed(this.#parts.reader.findLatestTimestamp());
  }

  endOfEpoch(epoch: number): EpochEnd | undefined {
    if (epoch < 0 || epoch > this.epoch) return undefined;
    if (epoch === this.epoch) return { epoch, endOffset: this.endOffset };
    return findEpochEnd(this.#parts.chain.epochs, epoch, this.endOffset);
  }

  clampToEpoch(epoch: number, offset: number): number {
    return Math.min(offset, findEpochEnd(this.#parts.chain.epochs, epoch, this.endOffset).endOffset);
  }

  watch(listener: () => void): () => void {
    const watcher = (): void => listener();
    const watchers = this.#watchers ?? new Set();
    this.#watchers = watchers.add(watcher);
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers = undefined;
    };
  }

  /** Gives up the cached batches that end at or before `offset`, for an owner that knows nobody will read them. */
  uncacheBefore(offset: number): void {
    this.#parts.tail.dropBefore(offset);
  }

  /** It answers for the appends that succeeded. Recovering a ledger that has failed makes those durable. */
  sync(): Promise<void> {
    const { writer } = this.#parts;
    return writer.hasFailed && !this.#closed ? writer.settle().then(() => writer.sync()) : writer.sync();
  }

  /** Closes the open ledger, after the appends made so far. */
  async roll(): Promise<void> {
    this.#checkOpen();
    await this.#parts.writer.roll();
  }

  /** Deletes those closed ledgers that `isSpent` picks, from anywhere in the log. */
  deleteLedgers(isSpent: (ledger: LedgerSummary, index: number) => boolean): Promise<void> {
    return this.#parts.upkeep.run(async () => {
      this.#checkOpen();
      const spent = this.ledgers.filter((ledger, index) => !ledger.open && isSpent(ledger, index));
      await this.#parts.chain.remove(spent);
      for (const ledger of spent) this.#forget(ledger);
    });
  }

  /** Swaps a closed ledger for a copy of what `filter` keeps. Offsets stay as they are. */
  rewrite(ledger: LedgerSummary, filter: BatchFilter): Promise<void> {
    return this.#parts.upkeep.run(async () => {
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
    const merged = await this.whileAwake(this.#copy(sources, merge));
    await this.#parts.upkeep.run(() => this.#swapIn(merged));
    return merged.replaced.length;
  }

  recordCompaction(progress: CompactionProgress): Promise<void> {
    return this.#parts.upkeep.run(async () => {
      this.#checkOpen();
      await this.#parts.chain.recordCompaction(progress);
    });
  }

  /** Keeps the log from resting until `work` ends. */
  async whileAwake<T>(work: Promise<T>): Promise<T> {
    const parts = this.#parts;
    parts.users++;
    try {
      return await work;
    } finally {
      parts.users--;
    }
  }

  tryToRest(): boolean {
    const [parts, wasUsed] = [this.#state, this.#wasUsed];
    this.#wasUsed = false;
    if (parts instanceof PackedParts) return true;
    if (wasUsed || !parts.canBePacked) return false;
    this.#leaveCaches(parts);
    this.#state = new PackedParts(parts);
    return true;
  }

  /** When a resting log next needs upkeep, found without waking it. Undefined if it is awake. */
  restingDueMs<Policy extends object>(policy: Policy, dueMsOf: DueMsOf<Policy>): number | undefined {
    return this.#state instanceof PackedParts ? this.#state.dueMs(this.id, this.#services, policy, dueMsOf) : undefined;
  }

  /** Refuses new work, and resolves once the work under way has ended. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#services.awake.delete(this);
    const parts = this.#state;
    if (parts instanceof LogParts) {
      await Promise.all([parts.upkeep.drained(), parts.writer.close()]);
      this.#leaveCaches(parts);
    }
    this.#notify();
    this.#watchers?.clear();
  }

  /** Wakes the log if it rests. */
  get #parts(): LogParts {
    this.#wasUsed = true;
    return this.#state instanceof LogParts ? this.#state : this.#wake(this.#state);
  }

  #wake(packed: PackedParts): LogParts {
    this.#state = packed.unpack(this.id, this.#services, this.#options, (bytes) => this.#onGrown(bytes));
    if (!this.#closed) this.#services.awake.add(this);
    return this.#state;
  }

  #leaveCaches({ chain, tail }: LogParts): void {
    for (const ledger of chain.ledgers) this.#services.indexes.forget(ledger.ledgerId);
    tail.dropBefore(Number.POSITIVE_INFINITY);
  }

  /** Deleting the log takes ledgers from under a read, which is no fault of the store. */
  #unlessClosed<T>(reading: Promise<T>): Promise<T> {
    return this.whileAwake(reading).catch((error: unknown) => {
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
    await this.#parts.chain.replace(replaced, copy);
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

  #onGrown(appendedBytes: number): void {
    if (this.#watchers && this.#state instanceof LogParts) this.#state.tail.noteReader();
    if (appendedBytes > 0) background.noteAppend(appendedBytes, this.#watchers !== undefined);
    this.#notify();
  }

  #notify(): void {
    // A copy, because a watcher that adds another would otherwise be chased for ever.
    if (this.#watchers) for (const watcher of [...this.#watchers]) watcher();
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
