import type { Place } from '../inspect/findings.ts';
import { LedgerCheck } from '../inspect/ledger-check.ts';
import type { StandIn } from '../inspect/ledger-replay.ts';
import { baseOffsetOfLedger } from '../inspect/log-check.ts';
import { StrayLosses } from '../inspect/stray-losses.ts';
import type { LedgerId, LedgerWriter } from '../ledger/ledger-store.ts';
import type { EpochHistory } from '../log/epoch-history.ts';
import { LedgerAppender } from '../log/ledger-appender.ts';
import { LedgerIndex } from '../log/ledger-index.ts';
import type { LedgerItem } from '../log/ledger-scanner.ts';
import type { LedgerSummary } from '../log/ledger-summary.ts';
import { ProducerTable } from '../log/producer-table.ts';
import { baseOffsetOf, stampBatch } from '../records/batch.ts';
import { buildBatch } from '../records/batch-builder.ts';
import { emptyBatch } from '../records/batch-rebuild.ts';

const MAX_ENTRY_BYTES = 128 * 1024 * 1024;

/** A Kafka consumer skips a producer's batches from an aborted transaction's start until it meets the marker. */
function standInsOf({ replay, holes }: LedgerCheck): StandIn[] {
  const isLost = (offset: number): boolean =>
    holes.some((hole) => hole.startOffset <= offset && offset < hole.endOffset);
  const known = replay.state.index.aborted
    .filter(({ lastOffset }) => isLost(lastOffset))
    .map(({ producerId, lastOffset }) => ({ offset: lastOffset, producerId, committed: false }));
  return [...known, ...replay.guesses].sort((a, b) => a.offset - b.offset);
}

/** Copies the intact batches of a ledger, with their offsets, into a new one. It is given the old one's entries again. */
export class LedgerRebuild {
  readonly newId: LedgerId;
  readonly #original: LedgerCheck;
  readonly #reader: LedgerCheck;
  readonly #appender: LedgerAppender;
  readonly #epochs: EpochHistory;
  readonly #standIns: StandIn[];
  #createdAtMs: number | undefined;

  constructor(original: LedgerCheck, epochs: EpochHistory, newId: LedgerId, writer: LedgerWriter) {
    this.newId = newId;
    this.#original = original;
    this.#epochs = epochs;
    this.#standIns = standInsOf(original);
    this.#createdAtMs = original.options.summary?.createdAtMs;
    const state = { index: new LedgerIndex(baseOffsetOfLedger(original)), producers: new ProducerTable() };
    this.#appender = new LedgerAppender(writer, MAX_ENTRY_BYTES, state);
    const onBatch = (item: LedgerItem): void => this.#copy(item);
    this.#reader = new LedgerCheck({ ...original.options, strays: new StrayLosses(), inherited: undefined, onBatch });
  }

  take(entry: number, bytes: Buffer, place: Place): void {
    this.#reader.take(entry, bytes, place);
  }

  /** With `reach`, an empty batch takes the copy up to that offset, so that a consumer can get to its log's end. */
  async finish(nowMs: number, reach = 0): Promise<LedgerSummary> {
    const appender = this.#appender;
    const { replay } = this.#original;
    const lastAppendMs = appender.state.index.totals.lastAppendMs || nowMs;
    this.#addStandIns(Number.POSITIVE_INFINITY, lastAppendMs);
    if (appender.state.index.totals.endOffset < reach) {
      const filler = await emptyBatch(buildBatch([{ timestampMs: nowMs, key: null, value: null, headers: [] }]));
      this.#appendAt(reach - 1, filler, lastAppendMs);
    }
    // As after a compaction, what is left of the batches cannot tell where producers stand.
    Object.assign(appender.state, { producers: replay.state.producers });
    appender.state.index.replaceAborted(replay.aborted);
    appender.checkpoint();
    await appender.close();
    return {
      ledgerId: this.newId,
      baseOffset: baseOffsetOfLedger(this.#original),
      createdAtMs: this.#createdAtMs ?? nowMs,
      open: false,
      entryCount: appender.entryCount,
      totals: appender.state.index.totals,
    };
  }

  #copy({ payload, firstEntry, appendTimeMs }: LedgerItem): void {
    if (this.#original.refusedBatches.has(firstEntry)) throw new RangeError('the first reading refused this batch');
    this.#createdAtMs ??= appendTimeMs;
    const offset = baseOffsetOf(payload);
    this.#addStandIns(offset, appendTimeMs);
    if (offset >= this.#appender.state.index.totals.endOffset)
      void this.#appender.appendBatch(payload, appendTimeMs, 'os');
  }

  #addStandIns(lastOffset: number, appendTimeMs: number): void {
    for (let next = this.#standIns[0]; next && next.offset <= lastOffset; next = this.#standIns[0]) {
      this.#standIns.shift();
      const isFree = next.offset >= this.#appender.state.index.totals.endOffset;
      if (isFree) this.#appendAt(next.offset, this.#original.replay.markerOf(next), appendTimeMs);
    }
  }

  #appendAt(offset: number, batch: Buffer, appendTimeMs: number): void {
    // A consumer that met an earlier epoch here would take it that the log had been cut back.
    const epoch = this.#epochs.findLast(([, startOffset]) => startOffset <= offset)?.[0] ?? this.#original.replay.epoch;
    stampBatch(batch, offset, epoch);
    void this.#appender.appendBatch(batch, appendTimeMs, 'os');
  }
}
