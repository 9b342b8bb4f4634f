import { isStorageError } from '../errors.ts';
import type { Durability } from '../ledger/ledger-store.ts';
import { SCAN_BYTES } from '../log/ledger-scanner.ts';
import type { LogStore } from '../log/log-store.ts';
import type { SegmentedLog } from '../log/segmented-log.ts';
import type { Logger } from '../logger.ts';
import { endOffsetOf } from '../records/batch.ts';
import { buildBatch } from '../records/batch-builder.ts';
import { readRecords } from '../records/record-reader.ts';
import type { StateChange, StateLog } from './state-log.ts';

/** A state log is compacted once it is this large and also twice the size of what it holds. */
const MIN_BYTES_TO_COMPACT = 1024 * 1024;
const LEDGER_BYTES = 64 * 1024 * 1024;
/** Each start or change of owner begins a ledger, and the next has to read them all, one after another. */
const MAX_SPARE_LEDGERS = 4;
const SNAPSHOT_BATCH_BYTES = 256 * 1024;
/** About what a record adds to its key and value. */
const RECORD_OVERHEAD_BYTES = 16;

const sizeOf = (key: string, value: Buffer): number => Buffer.byteLength(key) + value.length + RECORD_OVERHEAD_BYTES;

/**
 * Each write is one batch of keyed records, and the last record for a key wins. Because the whole table is in memory,
 * compaction reads nothing: it appends the table again, among the live writes, and then deletes the older ledgers.
 */
export class CompactedStateLog implements StateLog {
  readonly #log: SegmentedLog;
  readonly #logger: Logger;
  readonly #table = new Map<string, Buffer>();
  /** How many writes of each key are under way. */
  readonly #writing = new Map<string, number>();
  #tableBytes = 0;
  #compacting = false;
  /** Resolves once every write made so far has ended. */
  #lastWrite: Promise<unknown> = Promise.resolve();

  private constructor(log: SegmentedLog, logger: Logger) {
    this.#log = log;
    this.#logger = logger;
  }

  static async open(logs: LogStore, id: string, logger: Logger): Promise<CompactedStateLog> {
    const log = await logs.open(id, { ledgerBytes: LEDGER_BYTES, uncached: true, usesReserve: true });
    const state = new CompactedStateLog(log, logger);
    for (let offset = log.startOffset; offset < log.endOffset; ) {
      const batches = await log.read(offset, SCAN_BYTES);
      for (const { key, value } of batches.flatMap((batch) => readRecords(batch))) {
        state.#apply({ key: String(key), value: value && Buffer.from(value) });
      }
      offset = batches.length > 0 ? endOffsetOf(batches.at(-1) as Buffer) : log.endOffset;
    }
    return state;
  }

  get(key: string): Buffer | undefined {
    return this.#table.get(key);
  }

  entries(): IterableIterator<[string, Buffer]> {
    return this.#table.entries();
  }

  write(changes: readonly StateChange[], durability?: Durability): Promise<void> {
    if (changes.length === 0) return this.#lastWrite.then(() => undefined);
    for (const { key } of changes) this.#writing.set(key, (this.#writing.get(key) ?? 0) + 1);
    const write = this.#append(changes, durability).then(
      () => {
        for (const change of changes) this.#apply(change);
        this.#endWrite(changes);
        this.#compactIfWorthwhile();
      },
      (error: unknown) => {
        this.#endWrite(changes);
        throw error;
      },
    );
    // Only successes come in order. A refusal can overtake writes that are still under way.
    const earlier = this.#lastWrite;
    this.#lastWrite = write.catch(() => earlier);
    return write;
  }

  /** Resolves once the writes made so far are on disk. */
  sync(): Promise<void> {
    return this.#log.sync();
  }

  #append(changes: readonly StateChange[], durability?: Durability): Promise<unknown> {
    const records = changes.map(({ key, value }) => ({ timestampMs: 0, key: Buffer.from(key), value, headers: [] }));
    return this.#log.append(buildBatch(records), durability);
  }

  #apply({ key, value }: StateChange): void {
    const old = this.#table.get(key);
    if (old) this.#tableBytes -= sizeOf(key, old);
    if (value) {
      this.#table.set(key, value);
      this.#tableBytes += sizeOf(key, value);
    } else {
      this.#table.delete(key);
    }
  }

  #endWrite(changes: readonly StateChange[]): void {
    for (const { key } of changes) {
      const left = (this.#writing.get(key) ?? 1) - 1;
      if (left > 0) this.#writing.set(key, left);
      else this.#writing.delete(key);
    }
  }

  get #isWorthCompacting(): boolean {
    const { sizeBytes, ledgers } = this.#log;
    if (sizeBytes >= Math.max(MIN_BYTES_TO_COMPACT, 2 * this.#tableBytes)) return true;
    return ledgers.length > Math.ceil(sizeBytes / LEDGER_BYTES) + MAX_SPARE_LEDGERS;
  }

  #compactIfWorthwhile(): void {
    if (this.#compacting || !this.#isWorthCompacting) return;
    this.#compacting = true;
    this.#compact()
      .catch((err: unknown) => {
        if (!isStorageError(err, 'CLOSED')) this.#logger.warn({ log: this.#log.id, err }, 'could not compact state');
      })
      .finally(() => {
        this.#compacting = false;
      });
  }

  async #compact(): Promise<void> {
    await this.#log.roll();
    const older = new Set(this.#log.ledgers.filter((ledger) => !ledger.open));
    await this.#lastWrite;
    // A key that gets a newer value is in the new ledgers already, so only those that keep this one need a copy.
    let waiting = [...this.#table];
    while (waiting.length > 0) {
      waiting = await this.#copyForward(waiting);
      await this.#lastWrite;
    }
    await this.#log.sync();
    await this.#log.deleteLedgers((ledger) => older.has(ledger));
  }

  /** Returns the entries that had a write under way: a copy would land after it and undo it, yet the write may fail. */
  async #copyForward(entries: readonly [string, Buffer][]): Promise<[string, Buffer][]> {
    const undecided: [string, Buffer][] = [];
    let copies: StateChange[] = [];
    let bytes = 0;
    for (const [key, value] of entries) {
      if (this.#table.get(key) !== value) continue;
      if (this.#writing.has(key)) {
        undecided.push([key, value]);
        continue;
      }
      copies.push({ key, value });
      bytes += sizeOf(key, value);
      if (bytes < SNAPSHOT_BATCH_BYTES) continue;
      await this.#append(copies, 'os');
      copies = [];
      bytes = 0;
    }
    if (copies.length > 0) await this.#append(copies, 'os');
    return undecided;
  }
}
