import type { CompactionProgress } from '../log/compaction-progress.ts';
import type { AbortedTransaction, ProducerState } from '../log/log.ts';
import { lastSequenceOf, PRODUCER_EXPIRY_MS, producerEpochOf } from '../log/producer-table.ts';
import { baseOffsetOf, endOffsetOf, producerIdOf, recordCountOf } from '../records/batch.ts';
import { emptyBatch, filterBatch, type KeyedRecord } from '../records/batch-rebuild.ts';
import { deleteHorizonOf, withDeleteHorizon } from '../records/delete-horizon.ts';
import { isMarker, isTransactional } from '../records/marker.ts';
import type { KeyTable } from './key-table.ts';
import { TombstoneAges } from './tombstone-ages.ts';

export interface Pass {
  /** The latest offsets of the keys that were written between the last pass's end and this one's. */
  readonly keys: KeyTable;
  readonly startOffset: number;
  /** Everything from here on stays as it is. */
  readonly endOffset: number;
  readonly before: CompactionProgress;
  readonly producers: readonly ProducerState[];
  readonly deleteRetentionMs: number;
  readonly nowMs: number;
  /** False where the pass before has only just ended, so that a reader may still hold batches that it removed. */
  readonly isFirst: boolean;
}

/** Decides what one pass keeps of each batch. It must be shown the log's batches in order, from the first. */
export class BatchSieve {
  readonly #pass: Pass;
  readonly #activeProducers: ReadonlyMap<number, ProducerState>;
  readonly #tombstones: TombstoneAges;
  /** The producers of which a transactional batch was kept, and whose marker is yet to come. */
  readonly #unmarked = new Set<number>();
  /** The offsets of markers whose transactions no reader can meet any more, within the ledger that is being copied. */
  readonly #spentMarkers = new Set<number>();
  #markerHorizonMs: number | undefined;

  constructor(pass: Pass) {
    this.#pass = pass;
    const active = pass.producers.filter(({ lastAppendMs }) => pass.nowMs - lastAppendMs < PRODUCER_EXPIRY_MS);
    this.#activeProducers = new Map(active.map((producer) => [producer.id, producer]));
    this.#tombstones = new TombstoneAges(pass.before.tombstones, pass.nowMs - pass.deleteRetentionMs);
  }

  async sift(batch: Buffer, isAborted: boolean): Promise<Buffer | undefined> {
    if (baseOffsetOf(batch) >= this.#pass.endOffset) return batch;
    if (isMarker(batch)) return this.#siftMarker(batch);
    const rest = isAborted ? await emptyBatch(batch) : await filterBatch(batch, (record) => this.#keeps(record));
    if (recordCountOf(rest) === 0 && !this.#staysEmptied(batch)) return undefined;
    if (isTransactional(batch)) this.#unmarked.add(producerIdOf(batch));
    return rest;
  }

  /** Those that readers must still be told of, out of the transactions that the latest ledger's markers aborted. */
  takeAborted(aborted: readonly AbortedTransaction[]): AbortedTransaction[] {
    const kept = aborted.filter(({ lastOffset }) => !this.#spentMarkers.has(lastOffset));
    this.#spentMarkers.clear();
    return kept;
  }

  progress(nowMs: number): CompactionProgress {
    const { endOffset } = this.#pass;
    const tombstones = this.#tombstones.groupsAfterPass(endOffset, nowMs);
    return { cleanedOffset: endOffset, tombstones, markerHorizonMs: this.#markerHorizonMs };
  }

  #keeps({ offset, key, isTombstone }: KeyedRecord): boolean {
    const { startOffset, endOffset, keys } = this.#pass;
    if (offset >= endOffset) return true;
    if (offset < startOffset || key === null || keys.latestOffsetOf(key) > offset) return false;
    return !isTombstone || this.#tombstones.keeps(offset);
  }

  async #siftMarker(marker: Buffer): Promise<Buffer | undefined> {
    if (this.#unmarked.delete(producerIdOf(marker))) return marker;
    const { nowMs, deleteRetentionMs, isFirst } = this.#pass;
    const horizonMs = deleteHorizonOf(marker);
    if (recordCountOf(marker) > 0) {
      if (horizonMs === undefined) return this.#keepUntilHorizon(withDeleteHorizon(marker, nowMs + deleteRetentionMs));
      if (!isFirst || nowMs < horizonMs) return this.#keepUntilHorizon(marker);
      // No sooner: a reader asks what was aborted after it has read, and may hold records that have gone since.
      this.#spentMarkers.add(baseOffsetOf(marker));
    }
    return this.#staysEmptied(marker) ? emptyBatch(marker) : undefined;
  }

  #keepUntilHorizon(marker: Buffer): Buffer {
    const horizonMs = deleteHorizonOf(marker) as number;
    this.#markerHorizonMs = Math.min(this.#markerHorizonMs ?? horizonMs, horizonMs);
    return marker;
  }

  /** The range's final batch carries readers to its end, and a producer's last one shows where its sequence stands. */
  #staysEmptied(batch: Buffer): boolean {
    if (endOffsetOf(batch) >= this.#pass.endOffset) return true;
    const producer = this.#activeProducers.get(producerIdOf(batch));
    if (producer?.epoch !== producerEpochOf(batch)) return false;
    return isMarker(batch) ? producer.lastSequence < 0 : producer.lastSequence === lastSequenceOf(batch);
  }
}
