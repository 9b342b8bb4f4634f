import { isStorageError } from '../errors.ts';
import type { LedgerId } from '../ledger/ledger-store.ts';
import { decodeEnvelope, ENVELOPE_BYTES, EntryKind, NO_CHECKPOINT } from '../log/entry.ts';
import { ItemJoiner, type LedgerItem } from '../log/ledger-scanner.ts';
import type { LedgerSummary } from '../log/ledger-summary.ts';
import type { ProducerTable } from '../log/producer-table.ts';
import type { Place } from './findings.ts';
import { LedgerReplay } from './ledger-replay.ts';
import { ENTRY_OVERHEAD_BYTES, MARKER_BYTES, markerIn, maxOffsetsIn, mayBeMarker, offsetsIn } from './remains.ts';
import type { Loss } from './store-files.ts';
import type { StrayLosses } from './stray-losses.ts';

/** Neighbouring entries that cannot be used. */
export interface Hole {
  readonly firstEntry: number;
  readonly startOffset: number;
  /** The first of the places where they lay. */
  place: Place | undefined;
  problem: string;
  /** At the end of an open ledger, `endOffset` may be only the furthest that it can have reached. */
  endOffset: number;
  isEndKnown: boolean;
  /** False if it is only that damage lies where this ledger's last entries would be. */
  isCertain: boolean;
}

interface OpenHole extends Hole {
  /** The entries in it that were seen, damaged, and their size with all headers. */
  seenCount: number;
  seenBytes: number;
  mayHoldMarker: boolean;
  marker: ReturnType<typeof markerIn>;
}

export interface LedgerCheckOptions {
  readonly ledgerId: LedgerId;
  /** Undefined if the metadata has none that can be read. */
  readonly summary: LedgerSummary | undefined;
  readonly mayBeCompressed: boolean;
  readonly strays: StrayLosses;
  /** Is given each sound batch, and may refuse it by throwing. */
  onBatch?(item: LedgerItem): void;
  /** The producers as the log's previous ledger left them. */
  inherited?(): ProducerTable | undefined;
}

/** Follows one ledger through its entries, and works out what is missing. It holds no entry. */
export class LedgerCheck {
  readonly options: LedgerCheckOptions;
  readonly holes: Hole[] = [];
  /** What is wrong, but costs no batch. */
  readonly flaws: string[] = [];
  /** The first entries of the batches that `onBatch` refused. */
  readonly refusedBatches = new Set<number>();
  replay: LedgerReplay;
  nextEntry = 0;
  /** Some entries came twice, from files that an unfinished move had left. */
  hasRepeats = false;
  #joiner: ItemJoiner;
  #hole: OpenHole | undefined;
  #isFinished = false;
  #straysSeen = 0;
  #cumulativeBytes = 0;
  #checkpointEntry = NO_CHECKPOINT;

  constructor(options: LedgerCheckOptions) {
    this.options = options;
    this.replay = new LedgerReplay(options.ledgerId, options.summary?.baseOffset ?? 0);
    this.#joiner = new ItemJoiner(options.ledgerId);
  }

  get isDamaged(): boolean {
    return this.holes.length > 0 || this.flaws.length > 0;
  }

  /** Whether it is closed, and all of it has been seen. */
  get isComplete(): boolean {
    const { summary } = this.options;
    return summary?.open === false && this.nextEntry >= summary.entryCount;
  }

  /** The offset after the last that it had, or may have had. */
  get endOffset(): number {
    return Math.max(this.replay.endOffset, this.holes.at(-1)?.endOffset ?? 0);
  }

  take(entry: number, bytes: Buffer, place: Place): void {
    if (!this.#reach(entry)) return;
    let item: LedgerItem | undefined;
    try {
      const envelope = decodeEnvelope(bytes, this.options.ledgerId);
      item = this.#joiner.take(bytes, entry);
      if (item) this.#takeItem(item, envelope.cumulativeBytes);
      if (item?.kind === EntryKind.checkpoint) this.#checkpointEntry = item.firstEntry;
      if (envelope.checkpointEntry !== this.#checkpointEntry && !this.isDamaged) {
        this.flaws.push(`entry ${entry} names the wrong checkpoint`);
      }
    } catch (error) {
      if (isStorageError(error, 'NEWER_FORMAT')) throw error;
      if (item) this.refusedBatches.add(item.firstEntry);
      this.#addToHole(
        entry,
        { ...place, bytes: place.bytes ?? bytes.length, remains: bytes },
        (error as Error).message,
      );
    }
    this.#straysSeen = this.options.strays.count;
  }

  lose(entry: number, loss: Loss): void {
    if (!this.#reach(entry)) return;
    this.#addToHole(entry, loss, `entry ${entry} fails its checksum`);
    this.#straysSeen = this.options.strays.count;
  }

  /** Once it is complete, or after the last file. Later calls do nothing. */
  finish(): void {
    if (this.#isFinished) return;
    this.#isFinished = true;
    const { summary, strays, ledgerId, mayBeCompressed } = this.options;
    if (summary?.open === false) {
      if (this.nextEntry < summary.entryCount) this.#openGap(summary.entryCount - 1);
      if (this.#hole) this.#closeHole(summary.totals.endOffset, summary.entryCount, summary.totals.sizeBytes);
      const found = this.replay.state.index.totals;
      const differing = (['endOffset', 'sizeBytes', 'recordCount'] as const).find(
        (name) => found[name] !== summary.totals[name],
      );
      if (differing && !this.isDamaged) this.flaws.push(`its summary in the metadata has another ${differing}`);
      return;
    }
    const later = strays.after(this.#straysSeen, ledgerId);
    const maxOffsets = maxOffsetsIn(strays.maxBytesIn(later), mayBeCompressed);
    if (maxOffsets > 0) {
      const isCertain = this.#hole !== undefined;
      const hole = this.#openHole(this.nextEntry, later[0], "the damage may have held the ledger's last entries");
      Object.assign(hole, { endOffset: hole.endOffset + maxOffsets, isEndKnown: false, isCertain });
    }
    // With nothing after it, a transaction may rightly be open still. So only a marker that can be made out ends one.
    const { marker, isEndKnown, startOffset = 0, endOffset = 0 } = this.#hole ?? {};
    if (marker && isEndKnown && this.replay.isOpen(marker.producerId)) {
      this.replay.endTransactionsIn(startOffset, endOffset, marker);
    }
    this.#hole = undefined;
  }

  /** Moves on to `entry`. False if there is nothing to learn from it. */
  #reach(entry: number): boolean {
    this.hasRepeats ||= entry < this.nextEntry;
    if (this.isComplete || entry < this.nextEntry) return false;
    if (entry > this.nextEntry) this.#openGap(entry - 1);
    this.nextEntry = entry + 1;
    return true;
  }

  #openGap(lastEntry: number): void {
    const { strays, ledgerId, mayBeCompressed } = this.options;
    const losses = strays.after(this.#straysSeen, ledgerId);
    const first = this.nextEntry;
    const problem = first === lastEntry ? `entry ${first} is missing` : `entries ${first} to ${lastEntry} are missing`;
    const hole = this.#openHole(first, losses[0], problem);
    const bytes = losses.reduce((sum, loss) => sum + loss.bytes, 0);
    hole.endOffset += maxOffsetsIn(bytes, mayBeCompressed);
    hole.isEndKnown = false;
  }

  #openHole(firstEntry: number, place: Place | undefined, problem: string): OpenHole {
    this.#joiner = new ItemJoiner(this.options.ledgerId);
    if (this.#hole) return this.#hole;
    const inherited = firstEntry === 0 ? this.options.inherited?.() : undefined;
    if (inherited) this.replay.state = { ...this.replay.state, producers: inherited };
    const { endOffset } = this.replay;
    this.#hole = {
      firstEntry,
      place: place && { file: place.file, position: place.position, bytes: place.bytes },
      problem,
      startOffset: endOffset,
      endOffset,
      isEndKnown: true,
      isCertain: true,
      seenCount: 0,
      seenBytes: 0,
      mayHoldMarker: false,
      marker: undefined,
    };
    this.holes.push(this.#hole);
    return this.#hole;
  }

  #addToHole(entry: number, loss: Loss, problem: string): void {
    const hole = this.#openHole(entry, loss, problem);
    const remains = loss.remains ?? Buffer.alloc(0);
    const offsets = hole.isEndKnown ? offsetsIn(remains, hole.endOffset) : undefined;
    hole.endOffset += offsets ?? maxOffsetsIn(loss.bytes, this.options.mayBeCompressed);
    hole.isEndKnown &&= offsets !== undefined;
    hole.marker = hole.seenCount === 0 ? markerIn(remains) : undefined;
    hole.mayHoldMarker ||= remains.length < ENVELOPE_BYTES || mayBeMarker(remains);
    hole.seenCount++;
    hole.seenBytes += loss.bytes;
    if (hole.seenCount > 1) hole.problem = `entries ${hole.firstEntry} to ${entry} are damaged`;
  }

  #takeItem(item: LedgerItem, cumulativeBytes: number): void {
    const isBatch = item.kind === EntryKind.batch;
    // With no summary, nothing says where the ledger began.
    const { offset, apply } = this.replay.prepare(item, this.holes.length > 0 || !this.options.summary);
    if (isBatch) this.options.onBatch?.(item);
    if (this.#hole) this.#closeHole(offset, item.firstEntry, cumulativeBytes - (isBatch ? item.payload.length : 0));
    apply();
    this.#cumulativeBytes = cumulativeBytes;
  }

  #closeHole(endOffset: number, nextEntry: number, cumulativeBytes: number): void {
    const hole = this.#hole as OpenHole;
    const { strays, ledgerId, summary } = this.options;
    this.#hole = undefined;
    hole.endOffset = Math.max(endOffset, hole.startOffset);
    hole.isEndKnown = true;
    const entryCount = nextEntry - hole.firstEntry;
    const batchBytes = cumulativeBytes - this.#cumulativeBytes;
    const isUnseen = hole.seenCount < entryCount;
    if (summary && isUnseen && strays.after(this.#straysSeen, ledgerId).length > 0) {
      strays.explain(Math.max(batchBytes + entryCount * ENTRY_OVERHEAD_BYTES - hole.seenBytes, 0));
    }
    const mayHoldMarker = isUnseen
      ? batchBytes >= MARKER_BYTES && (entryCount > 1 || batchBytes === MARKER_BYTES)
      : hole.mayHoldMarker;
    if (mayHoldMarker && hole.endOffset > hole.startOffset) {
      this.replay.endTransactionsIn(hole.startOffset, hole.endOffset, entryCount === 1 ? hole.marker : undefined);
    }
  }
}
