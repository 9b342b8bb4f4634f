import type { LedgerId } from '../ledger/ledger-store.ts';
import { parseJson, putJson } from '../metadata/json.ts';
import { metadataKey } from '../metadata/keys.ts';
import { ABSENT, type MetadataStore, type MetadataWrite } from '../metadata/metadata-store.ts';
import type { NumberReader } from '../number-list.ts';
import { SerialQueue } from '../serial-queue.ts';
import { firstIndexWhere } from '../sorted.ts';
import { type CompactionProgress, NEVER_COMPACTED } from './compaction-progress.ts';
import { type EpochHistory, nextEpoch, withEpoch, withoutEpochsBefore } from './epoch-history.ts';
import { LedgerCollector } from './ledger-collector.ts';
import { emptyTotals, type LedgerTotals } from './ledger-index.ts';
import { type LedgerSummary, packSummary, unpackSummary } from './ledger-summary.ts';

export type { LedgerSummary };

export interface LogRecord {
  readonly startOffset: number;
  /** Where the last closed ledger ended, which outlives that ledger. */
  readonly closedEndOffset: number;
  readonly epochs: EpochHistory;
  readonly compaction?: CompactionProgress;
}

/** How many ledgers one commit takes from a log, to keep commits small. */
const MAX_REMOVALS_PER_COMMIT = 256;
const NEW_LOG: LogRecord = { startOffset: 0, closedEndOffset: 0, epochs: [] };

export const logKey = (logId: string): string => metadataKey('logs', logId);
export const ledgerKey = (logId: string, ledgerId: LedgerId): string => metadataKey('logs', logId, ledgerId);

/**
 * A log's ledgers, as the metadata records them. Every change is conditional on the version of the log's own key, so
 * that of two brokers that both believe they own a log only one can go on. A log has no key until it is written to.
 */
export class LedgerChain {
  /** The epoch of this opening. */
  readonly epoch: number;
  readonly #logId: string;
  readonly #metadata: MetadataStore;
  readonly #collector: LedgerCollector;
  readonly #changes = new SerialQueue();
  #record: LogRecord;
  #version: number;
  #ledgers: readonly LedgerSummary[];

  private constructor(
    logId: string,
    metadata: MetadataStore,
    collector: LedgerCollector,
    stored: { record: LogRecord; version: number; ledgers: LedgerSummary[] },
    epoch = nextEpoch(stored.record.epochs),
  ) {
    this.#logId = logId;
    this.#metadata = metadata;
    this.#collector = collector;
    this.#record = stored.record;
    this.#version = stored.version;
    this.#ledgers = stored.ledgers;
    this.epoch = epoch;
  }

  static async load(
    logId: string,
    metadata: MetadataStore,
    collector: LedgerCollector,
    epoch?: number,
  ): Promise<LedgerChain> {
    const entry = await metadata.get(logKey(logId));
    const ledgers = entry ? (await metadata.list(logKey(logId))).map(parseJson<LedgerSummary>) : [];
    ledgers.sort((a, b) => a.baseOffset - b.baseOffset);
    const record = entry ? parseJson<LogRecord>(entry) : NEW_LOG;
    return new LedgerChain(logId, metadata, collector, { record, version: entry?.version ?? ABSENT, ledgers }, epoch);
  }

  /** The epoch that `load` would give, without reading the ledgers. */
  static async nextEpochOf(logId: string, metadata: MetadataStore): Promise<number> {
    const entry = await metadata.get(logKey(logId));
    return nextEpoch((entry ? parseJson<LogRecord>(entry) : NEW_LOG).epochs);
  }

  /** Adds to `out` all that `unpack` needs but the result. No change may be under way. */
  pack(out: number[]): CompactionProgress {
    const { startOffset, closedEndOffset, epochs } = this.#record;
    out.push(this.epoch, this.#version, startOffset, closedEndOffset, epochs.length);
    for (const [epoch, firstOffset] of epochs) out.push(epoch, firstOffset);
    out.push(this.#ledgers.length);
    for (const ledger of this.#ledgers) packSummary(ledger, out);
    return this.compaction;
  }

  static unpack(
    logId: string,
    { metadata, collector }: { metadata: MetadataStore; collector: LedgerCollector },
    input: NumberReader,
    compaction: CompactionProgress,
  ): LedgerChain {
    const [epoch, version] = [input.next(), input.next()];
    const record: LogRecord = {
      startOffset: input.next(),
      closedEndOffset: input.next(),
      epochs: input.list(() => [input.next(), input.next()] as const),
      compaction: compaction === NEVER_COMPACTED ? undefined : compaction,
    };
    const ledgers = input.list(() => unpackSummary(input));
    return new LedgerChain(logId, metadata, collector, { record, version, ledgers }, epoch);
  }

  /** Oldest first. Only the last can be open. The array is replaced, never changed. */
  get ledgers(): readonly LedgerSummary[] {
    return this.#ledgers;
  }

  get openLedger(): LedgerSummary | undefined {
    const last = this.#ledgers.at(-1);
    return last?.open ? last : undefined;
  }

  get epochs(): EpochHistory {
    return this.#record.epochs;
  }

  get startOffset(): number {
    return this.#record.startOffset;
  }

  get compaction(): CompactionProgress {
    return this.#record.compaction ?? NEVER_COMPACTED;
  }

  get endOffset(): number {
    return this.openLedger?.totals.endOffset ?? this.#record.closedEndOffset;
  }

  /** The first ledger that holds anything at or after `offset`. */
  find(offset: number): LedgerSummary | undefined {
    const ledgers = this.#ledgers;
    const endsAfter = (index: number): boolean => (ledgers[index] as LedgerSummary).totals.endOffset > offset;
    return ledgers[firstIndexWhere(0, ledgers.length, endsAfter)];
  }

  /** Records a new open ledger at the end, before it is created. */
  begin(ledgerId: LedgerId, nowMs: number): Promise<LedgerSummary> {
    return this.#changes.run(async () => {
      const baseOffset = this.#record.closedEndOffset;
      const totals = emptyTotals(baseOffset);
      const ledger: LedgerSummary = { ledgerId, baseOffset, createdAtMs: nowMs, open: true, entryCount: 0, totals };
      const epochs = withEpoch(this.#record.epochs, this.epoch, baseOffset);
      await this.#commit({ ...this.#record, epochs }, [this.#put(ledger)]);
      this.#ledgers = [...this.#ledgers, ledger];
      return ledger;
    });
  }

  /** Records the open ledger as closed. Its entries must be on disk. */
  seal(ledger: LedgerSummary, entryCount: number, totals: LedgerTotals): Promise<void> {
    return this.#changes.run(async () => {
      const closed = { open: false, entryCount, totals };
      await this.#commit({ ...this.#record, closedEndOffset: totals.endOffset }, [this.#put({ ...ledger, ...closed })]);
      Object.assign(ledger, closed);
    });
  }

  /** Everything below `offset` must be on disk, or a power cut could leave the log starting after its end. */
  raiseStart(offset: number): Promise<void> {
    return this.#changes.run(async () => {
      if (offset > this.startOffset) await this.#commit({ ...this.#record, startOffset: offset }, []);
    });
  }

  /** Takes ledgers from anywhere in the log, and deletes them. The log then starts no sooner than the first that is left. */
  async remove(ledgers: readonly LedgerSummary[]): Promise<void> {
    for (let from = 0; from < ledgers.length; from += MAX_REMOVALS_PER_COMMIT) {
      const removed = new Set(ledgers.slice(from, from + MAX_REMOVALS_PER_COMMIT));
      await this.#changes.run(async () => {
        const kept = this.#ledgers.filter((ledger) => !removed.has(ledger));
        const startOffset = Math.max(this.startOffset, kept[0]?.baseOffset ?? this.#record.closedEndOffset);
        const epochs = withoutEpochsBefore(this.#record.epochs, startOffset);
        const writes = [...removed].flatMap((ledger) => this.#disown(ledger));
        await this.#commit({ ...this.#record, startOffset, epochs }, writes);
        this.#ledgers = kept;
        for (const ledger of removed) this.#collector.collect(ledger.ledgerId);
      });
    }
  }

  /** Puts an unowned, closed ledger in the place of a run of others, and deletes those. */
  replace(old: readonly LedgerSummary[], fresh: LedgerSummary): Promise<void> {
    return this.#changes.run(async () => {
      const disowned = old.flatMap((ledger) => this.#disown(ledger));
      await this.#commit(this.#record, [...disowned, this.#put(fresh), LedgerCollector.adopt(fresh.ledgerId)]);
      this.#ledgers = this.#ledgers.toSpliced(this.#ledgers.indexOf(old[0] as LedgerSummary), old.length, fresh);
      for (const ledger of old) this.#collector.collect(ledger.ledgerId);
    });
  }

  recordCompaction(compaction: CompactionProgress): Promise<void> {
    return this.#changes.run(() => this.#commit({ ...this.#record, compaction }, []));
  }

  /** Deletes every ledger, and then the log's own key. */
  async erase(): Promise<void> {
    await this.remove(this.#ledgers);
    if (this.#version === ABSENT) return;
    await this.#metadata.commit([{ type: 'delete', key: logKey(this.#logId), ifVersion: this.#version }]);
  }

  #put(ledger: LedgerSummary): MetadataWrite {
    return putJson(ledgerKey(this.#logId, ledger.ledgerId), ledger);
  }

  #disown({ ledgerId }: LedgerSummary): MetadataWrite[] {
    return [{ type: 'delete', key: ledgerKey(this.#logId, ledgerId) }, LedgerCollector.disown(ledgerId)];
  }

  async #commit(record: LogRecord, writes: readonly MetadataWrite[]): Promise<void> {
    await this.#metadata.commit([putJson(logKey(this.#logId), record, this.#version), ...writes]);
    this.#record = record;
    this.#version++;
  }
}
