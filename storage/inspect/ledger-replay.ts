import { StorageError } from '../errors.ts';
import type { LedgerId } from '../ledger/ledger-store.ts';
import { applyBatch, decodeCheckpoint, type LedgerState } from '../log/checkpoint.ts';
import { EntryKind } from '../log/entry.ts';
import { LedgerIndex } from '../log/ledger-index.ts';
import type { LedgerItem } from '../log/ledger-scanner.ts';
import type { AbortedTransaction } from '../log/log.ts';
import { ProducerTable } from '../log/producer-table.ts';
import {
  baseOffsetOf,
  endOffsetOf,
  leaderEpochOf,
  offsetSpanOf,
  producerIdOf,
  recordCountOf,
  stampBatch,
} from '../records/batch.ts';
import { buildMarker, isAbortMarker, isTransactional } from '../records/marker.ts';
import { isSoundBatch } from './remains.ts';

/** A marker that stands in for one that is lost. It takes a lost offset, or else the place of its producer's last batch. */
export interface StandIn {
  readonly offset: number;
  readonly producerId: number;
  readonly committed: boolean;
  /** Where its transaction began, if nothing tells how that really ended. */
  readonly abortsFrom?: number | undefined;
}

const refuse = (problem: string): StorageError => new StorageError('CORRUPT', problem);

/** What a log derives from a ledger, built from its intact items. A checkpoint makes up for all that was lost before it. */
export class LedgerReplay {
  state: LedgerState;
  /** Of the intact batches. */
  firstOffset: number | undefined;
  endOffset: number;
  epoch = 0;
  /** The markers that were guessed at since the last checkpoint. */
  guesses: StandIn[] = [];
  #guessedAborts: AbortedTransaction[] = [];
  readonly #lastBatches = new Map<number, number>();
  readonly #ledgerId: LedgerId;

  constructor(ledgerId: LedgerId, baseOffset: number) {
    this.#ledgerId = ledgerId;
    this.endOffset = baseOffset;
    this.state = { index: new LedgerIndex(baseOffset), producers: new ProducerTable() };
  }

  /** In the order of their markers. */
  get aborted(): AbortedTransaction[] {
    return [...this.state.index.aborted, ...this.#guessedAborts].sort((a, b) => a.lastOffset - b.lastOffset);
  }

  /** Throws for an item that is unsound or out of place. Otherwise returns its first offset, and the way to apply it. */
  prepare(item: LedgerItem, isAfterLoss: boolean): { readonly offset: number; apply(): void } {
    const { kind, payload } = item;
    if (kind === EntryKind.checkpoint) return this.#prepareCheckpoint(payload, isAfterLoss);
    if (kind !== EntryKind.batch) throw refuse(`the entry has the unknown kind ${kind}`);
    if (!isSoundBatch(payload)) throw refuse('the record batch fails its checksum');
    const [span, count] = [offsetSpanOf(payload), recordCountOf(payload)];
    if (span < 1 || count < 0 || count > span) throw refuse(`the record batch has ${count} records in ${span} offsets`);
    if (!(baseOffsetOf(payload) >= this.endOffset && Number.isSafeInteger(endOffsetOf(payload)))) {
      throw refuse(`the record batch has offset ${baseOffsetOf(payload)}, after one that ends at ${this.endOffset}`);
    }
    // For its refusal of a marker that cannot be read, which would otherwise come with the state half changed.
    isAbortMarker(payload);
    return { offset: baseOffsetOf(payload), apply: () => this.#applyBatch(item) };
  }

  /**
   * For lost offsets that may have held markers. Each open transaction is ended there, or it would share the fate of its
   * producer's next. Where the outcome is unknown it is aborted: that never shows what a consumer was not to see.
   */
  endTransactionsIn(start: number, end: number, known?: { producerId: number; committed: boolean }): void {
    const open = this.state.producers.describe().filter(({ transactionOffset }) => transactionOffset !== undefined);
    const isKnown = known !== undefined && this.isOpen(known.producerId);
    const ended = isKnown ? open.filter(({ id }) => id === known?.producerId) : open;
    ended.sort((a, b) => Number(this.#lastBatches.has(a.id)) - Number(this.#lastBatches.has(b.id)));
    for (const [index, { id, epoch, transactionOffset }] of ended.entries()) {
      const offset = start + index < end ? start + index : this.#lastBatches.get(id);
      if (offset === undefined) continue;
      const committed = isKnown && known?.committed === true;
      const standIn = { offset, producerId: id, committed, abortsFrom: committed ? undefined : transactionOffset };
      const aborted = this.state.producers.add(this.markerOf(standIn, epoch), this.state.index.totals.lastAppendMs);
      if (aborted) this.#guessedAborts.push(aborted);
      this.guesses.push(standIn);
    }
  }

  isOpen(producerId: number): boolean {
    return this.state.producers
      .describe()
      .some(({ id, transactionOffset }) => id === producerId && transactionOffset !== undefined);
  }

  markerOf({ offset, producerId, committed }: StandIn, producerEpoch = this.#epochOf(producerId)): Buffer {
    const timestampMs = this.state.index.totals.lastAppendMs;
    const marker = buildMarker({ producerId, producerEpoch, committed, timestampMs });
    stampBatch(marker, offset, this.epoch);
    return marker;
  }

  #epochOf(producerId: number): number {
    return Math.max(this.state.producers.describe().find(({ id }) => id === producerId)?.epoch ?? 0, 0);
  }

  #applyBatch({ payload, firstEntry, appendTimeMs }: LedgerItem): void {
    applyBatch(this.state, payload, firstEntry, appendTimeMs);
    if (isTransactional(payload)) this.#lastBatches.set(producerIdOf(payload), baseOffsetOf(payload));
    this.firstOffset ??= baseOffsetOf(payload);
    this.endOffset = endOffsetOf(payload);
    this.epoch = Math.max(this.epoch, leaderEpochOf(payload));
  }

  #prepareCheckpoint(payload: Buffer, isAfterLoss: boolean): { offset: number; apply(): void } {
    const state = decodeCheckpoint(payload, this.#ledgerId);
    const [stored, found] = [state.index.totals, this.state.index.totals];
    const isSame = (['endOffset', 'sizeBytes', 'recordCount'] as const).every((name) => stored[name] === found[name]);
    if (!(isAfterLoss ? stored.endOffset >= this.endOffset : isSame)) {
      throw refuse('the checkpoint does not agree with the batches before it');
    }
    const apply = (): void => {
      this.state = state;
      this.endOffset = stored.endOffset;
      this.guesses = [];
      this.#guessedAborts = [];
    };
    return { offset: stored.endOffset, apply };
  }
}
