import { isStorageError, StorageError } from '../errors.ts';
import type { Durability, LedgerWriter } from '../ledger/ledger-store.ts';
import type { NumberReader } from '../number-list.ts';
import { maxTimestampOf, stampBatch } from '../records/batch.ts';
import { SerialQueue } from '../serial-queue.ts';
import { Slab } from '../slab.ts';
import { loadLedgerState } from './checkpoint.ts';
import { LedgerAppender } from './ledger-appender.ts';
import type { LedgerChain, LedgerSummary } from './ledger-chain.ts';
import { LedgerIndex } from './ledger-index.ts';
import type { AppendResult, ProducerState } from './log.ts';
import type { LogOptions, LogServices } from './log-services.ts';
import { ProducerTable } from './producer-table.ts';

/** A shorter tail is replayed faster than its checkpoint would be written. */
const MIN_TAIL_BYTES_FOR_FINAL_CHECKPOINT = 256 * 1024;
/** Entry numbers are stored in 32 bits. */
const MAX_ENTRIES_PER_LEDGER = 2 ** 30;
/** A ledger is synced with this share of its room left, and again whenever this share of that is left. */
const SYNC_AHEAD_SHARE = 1 / 6;
/** Less than this adds little to the sync that closes the ledger. */
const MIN_SYNC_AHEAD_BYTES = 64 * 1024;
/** These bound the work of packing and waking. */
const MAX_PACKED_LEDGER_BYTES = 4 * 1024 * 1024;
const MAX_PACKED_PRODUCERS = 32;
const MAX_PACKED_ABORTS = 128;

interface Append {
  readonly batch: Buffer;
  readonly durability: Durability;
  readonly isChecksumFresh: boolean;
  readonly resolve: (result: AppendResult) => void;
  readonly reject: (error: unknown) => void;
}

interface ActiveLedger {
  readonly summary: LedgerSummary;
  readonly appender: LedgerAppender;
  lastWrite: Promise<void>;
  failed: boolean;
  /** The room that was left at the last sync ahead of closing. */
  roomAtSyncBytes: number;
}

function activeLedger(summary: LedgerSummary, appender: LedgerAppender): ActiveLedger {
  return { summary, appender, lastWrite: Promise.resolve(), failed: false, roomAtSyncBytes: Number.POSITIVE_INFINITY };
}

export interface LogWriterListener {
  /** Called in offset order, once the batch is as durable as asked. */
  stored(batch: Buffer): void;
  /** Recovery may have found batches whose appends had failed. */
  recovered(): void;
}

/**
 * The write side of a log. Appends go straight to the open ledger, except while one is being started, closed or
 * recovered, when they wait their turn. A failed write leaves its ledger to be recovered by the next, exactly as after a
 * crash.
 */
export class LogWriter {
  options: LogOptions;
  readonly #chain: LedgerChain;
  readonly #services: LogServices;
  readonly #listener: LogWriterListener;
  readonly #turns = new SerialQueue();
  #producers = new ProducerTable();
  #oldestTransactionOffset: number | undefined;
  #active: ActiveLedger | undefined;
  #failedStart: { readonly error: unknown } | undefined;

  constructor(chain: LedgerChain, services: LogServices, options: LogOptions, listener: LogWriterListener) {
    this.#chain = chain;
    this.#services = services;
    this.options = options;
    this.#listener = listener;
  }

  /** As readers must see it: a transaction is open until its marker is stored, not just on its way. */
  get oldestTransactionOffset(): number | undefined {
    return this.#oldestTransactionOffset;
  }

  describeProducers(): ProducerState[] {
    return this.#producers.describe();
  }

  /** The index of the ledger that this writer has open. */
  indexOf(ledger: LedgerSummary): LedgerIndex | undefined {
    return this.#active?.summary === ledger ? this.#active.appender.state.index : undefined;
  }

  /** Closes the ledger that an earlier writer left open, and takes over its producers. */
  async recover(): Promise<void> {
    const { store, collector } = this.#services;
    const open = this.#chain.openLedger;
    if (open) {
      const entryCount = await store.recover(open.ledgerId);
      const { index, producers } = await loadLedgerState(store, { ...open, entryCount });
      if (index.totals.sizeBytes > 0) {
        await this.#chain.seal(open, entryCount, index.totals);
        this.#adopt(producers);
        this.#listener.recovered();
        return;
      }
      await this.#chain.remove([open]);
    }
    const last = this.#chain.ledgers.at(-1);
    // After a failed write the log is in use, and its upkeep may delete that ledger meanwhile.
    const state = last && (await collector.whileReading(last.ledgerId, () => loadLedgerState(store, last)));
    this.#adopt(state?.producers ?? new ProducerTable());
  }

  #adopt(producers: ProducerTable): void {
    this.#producers = producers;
    this.#oldestTransactionOffset = producers.oldestTransactionOffset;
  }

  append(
    batch: Buffer,
    durability: Durability,
    isChecksumFresh: boolean,
    mayFollow?: () => boolean,
  ): Promise<AppendResult> {
    this.#services.inFlight.reserve(batch.length);
    return new Promise((resolve, reject) => {
      const append: Append = { batch, durability, isChecksumFresh, resolve, reject };
      const active = this.#turns.isIdle && !this.#mayBeClosed ? this.#ledgerFor(batch) : undefined;
      if (active) {
        this.#submit(active, append);
        return;
      }
      const failedBefore = this.#failedStart;
      this.#turns
        .run(async () => {
          // Each try may take seconds while bookies are away, so one failure answers for all who waited for it.
          if (this.#failedStart !== failedBefore) throw this.#failedStart?.error;
          if (this.#mayBeClosed) await this.#failIfClosed();
          const ledger = this.#ledgerFor(batch) ?? (await this.#startLedger().catch((error) => this.#failStart(error)));
          if (mayFollow?.() === false) throw new StorageError('UNAVAILABLE', 'an earlier append has failed');
          this.#submit(ledger, append);
        })
        .catch((error: unknown) => this.#fail(append, error));
    });
  }

  get #mayBeClosed(): boolean {
    return this.#active?.appender.closure?.isDue === true;
  }

  /** Has it recovered as after a failed append, but at no append's cost. */
  async #failIfClosed(): Promise<void> {
    const active = this.#active as ActiveLedger;
    if (await active.appender.closure?.wasClosed()) active.failed = true;
  }

  #failStart(error: unknown): never {
    this.#failedStart = { error };
    throw error;
  }

  /** Waits for the appends under way, and recovers the ledger if any has failed. */
  settle(): Promise<void> {
    return this.#turns.run(async () => {
      await Promise.allSettled([this.#active?.lastWrite]);
      if (!this.#active?.failed) return;
      if (this.#services.store.failure) throw this.#services.store.failure;
      await this.#closeLedger();
    });
  }

  /** Resolves once everything appended so far is on disk. */
  async sync(): Promise<void> {
    await this.#turns.drained();
    const active = this.#active;
    try {
      await active?.appender.sync();
    } catch (error) {
      if (active) active.failed = true;
      throw error;
    }
  }

  /** Whether the open ledger takes nothing more, not even a sync, until it is recovered. */
  get hasFailed(): boolean {
    return this.#active?.failed === true;
  }

  /** Closes the open ledger. The next append starts another. */
  roll(): Promise<void> {
    return this.#turns.run(() => this.#closeLedger());
  }

  /** Waits for the appends under way. The ledger stays open, so that a restart and a crash are one path. */
  close(): Promise<void> {
    return this.#turns.run(async () => {
      const active = this.#active;
      if (!active || active.failed) return;
      if (active.appender.bytesSinceCheckpoint >= MIN_TAIL_BYTES_FOR_FINAL_CHECKPOINT) active.appender.checkpoint();
      await Promise.allSettled([active.lastWrite]);
    });
  }

  /** Whether every append has succeeded, and there is little to pack. */
  get canBePacked(): boolean {
    if (!this.#turns.isIdle || this.#producers.size > MAX_PACKED_PRODUCERS) return false;
    if (!this.#active) return true;
    const { summary, appender, failed } = this.#active;
    const { totals, aborted } = appender.state.index;
    const isSmall = totals.sizeBytes <= MAX_PACKED_LEDGER_BYTES && aborted.length <= MAX_PACKED_ABORTS;
    return isSmall && !failed && summary.entryCount === appender.entryCount;
  }

  /** Adds to `out` all that `unpack` needs but the result. */
  pack(out: number[]): LedgerWriter | undefined {
    this.#producers.encode(out);
    return this.#active?.appender.pack(out);
  }

  /** Takes the place of `recover`, for a writer that goes on where a packed one stopped. */
  unpack(input: NumberReader, writer: LedgerWriter | undefined): void {
    this.#adopt(ProducerTable.decode(input));
    const summary = this.#chain.openLedger;
    if (!writer || !summary) return;
    const appender = LedgerAppender.unpack(writer, this.#services.store.maxEntryBytes, this.#producers, input);
    this.#active = activeLedger(summary, appender);
  }

  /** The open ledger, if it can take this batch. */
  #ledgerFor(batch: Buffer): ActiveLedger | undefined {
    const active = this.#active;
    if (!active || active.failed) return undefined;
    const { sizeBytes } = active.appender.state.index.totals;
    const { ledgerBytes, ledgerAgeMs = Number.POSITIVE_INFINITY } = this.options;
    const hasRoom =
      sizeBytes + batch.length <= ledgerBytes &&
      active.appender.entryCount < MAX_ENTRIES_PER_LEDGER &&
      this.#services.clock.nowMs() - active.summary.createdAtMs < ledgerAgeMs;
    return hasRoom || sizeBytes === 0 ? active : undefined;
  }

  #submit(active: ActiveLedger, append: Append): void {
    const { batch } = append;
    const { appender, summary } = active;
    let original: AppendResult | undefined;
    try {
      original = this.#producers.check(batch);
    } catch (error) {
      this.#fail(append, error);
      return;
    }
    if (original) {
      // The first copy may still be on its way to the disk.
      this.#settle(active, append, () => original);
      return;
    }

    const baseOffset = appender.state.index.totals.endOffset;
    stampBatch(batch, baseOffset, this.#chain.epoch);
    active.lastWrite = appender.appendBatch(
      batch,
      this.#services.clock.nowMs(),
      append.durability,
      append.isChecksumFresh,
    );
    if (append.durability === 'os') this.#syncAhead(active);
    const { entryCount } = appender;
    const { totals } = appender.state.index;
    const { oldestTransactionOffset } = this.#producers;
    this.#settle(active, append, () => {
      summary.entryCount = entryCount;
      summary.totals = totals;
      this.#oldestTransactionOffset = oldestTransactionOffset;
      this.#listener.stored(batch);
      return { baseOffset, maxTimestampMs: maxTimestampOf(batch) };
    });
  }

  /** Appends wait while a full ledger is synced and closed, so most of it is synced beforehand, while they go on. */
  #syncAhead(active: ActiveLedger): void {
    const { ledgerBytes } = this.options;
    const roomBytes = ledgerBytes - active.appender.state.index.totals.sizeBytes;
    const dueBytes = Math.min(active.roomAtSyncBytes, ledgerBytes) * SYNC_AHEAD_SHARE;
    if (roomBytes >= dueBytes || dueBytes < MIN_SYNC_AHEAD_BYTES) return;
    active.roomAtSyncBytes = roomBytes;
    // A failed sync stops the store, and so fails the next append.
    active.appender.sync().catch(() => {});
  }

  #settle(active: ActiveLedger, append: Append, finish: () => AppendResult): void {
    active.lastWrite.then(
      () => {
        this.#services.inFlight.release(append.batch.length);
        append.resolve(finish());
      },
      (error: unknown) => {
        if (!active.failed)
          this.#services.logger.error({ ledger: active.summary.ledgerId, err: error }, 'write failed');
        active.failed = true;
        // The store may have given up on a write that is still under way.
        Slab.under(append.batch)?.hold();
        this.#fail(append, error);
      },
    );
  }

  #fail(append: Append, error: unknown): void {
    this.#services.inFlight.release(append.batch.length);
    append.reject(error);
  }

  async #startLedger(): Promise<ActiveLedger> {
    const { store, clock } = this.#services;
    if (store.failure) throw store.failure;
    // Each refused append would otherwise spend some of the reserve on a ledger that stays empty.
    if (store.shortage && !this.options.usesReserve) throw store.shortage;
    await this.#closeLedger();
    const summary = await this.#chain.begin(await store.allocateId(), clock.nowMs());
    const state = { index: new LedgerIndex(summary.baseOffset), producers: this.#producers };
    const writer = await store.create(summary.ledgerId, this.options);
    const appender = new LedgerAppender(writer, store.maxEntryBytes, state);
    this.#active = activeLedger(summary, appender);
    return this.#active;
  }

  async #closeLedger(): Promise<void> {
    if (this.#mayBeClosed) await this.#failIfClosed();
    const active = this.#active;
    if (active && !active.failed && active.appender.entryCount > 0) {
      try {
        await active.appender.close();
        await this.#chain.seal(active.summary, active.appender.entryCount, active.appender.state.index.totals);
      } catch (error) {
        active.failed = true;
        // With no room for its last checkpoint it is closed as after a crash, since closing it is the way to free space.
        if (!isStorageError(error, 'FULL')) throw error;
        await this.recover();
      }
    } else if (this.#chain.openLedger) {
      if (active) active.failed = true;
      await Promise.allSettled([active?.lastWrite]);
      await this.recover();
    }
    this.#active = undefined;
  }
}
