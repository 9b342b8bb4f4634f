import { readUint32 } from '../integers.ts';
import type { ClosureCheck, Durability, LedgerWriter, TailChecksum } from '../ledger/ledger-store.ts';
import type { NumberReader } from '../number-list.ts';
import { BatchField } from '../records/batch.ts';
import { applyBatch, encodeCheckpoint, type LedgerState } from './checkpoint.ts';
import { ENVELOPE_BYTES, EntryKind, encodeEnvelope, NO_CHECKPOINT } from './entry.ts';
import { LedgerIndex } from './ledger-index.ts';
import type { ProducerTable } from './producer-table.ts';

/** Recovery replays at most about this much of a ledger. */
const CHECKPOINT_INTERVAL_BYTES = 4 * 1024 * 1024;
/** Large checkpoints are spaced further apart, so that they stay a small share of what is written. */
const MIN_BYTES_PER_CHECKPOINT_BYTE = 64;

function ownChecksumOf(batch: Buffer): TailChecksum {
  return { bytes: batch.length - BatchField.attributes, checksum: readUint32(batch, BatchField.checksum) };
}

/** Writes one ledger: envelopes, fragments and checkpoints. Its state counts what was handed to the store. */
export class LedgerAppender {
  readonly state: LedgerState;
  readonly #writer: LedgerWriter;
  readonly #maxPayloadBytes: number;
  #entryCount = 0;
  #lastCheckpoint: Promise<void> | undefined;
  #checkpointEntry = NO_CHECKPOINT;
  #bytesAtCheckpoint = 0;
  #checkpointIntervalBytes = CHECKPOINT_INTERVAL_BYTES;

  constructor(writer: LedgerWriter, maxEntryBytes: number, state: LedgerState) {
    this.#writer = writer;
    this.#maxPayloadBytes = maxEntryBytes - ENVELOPE_BYTES;
    this.state = state;
  }

  /** Adds to `out` all that `unpack` needs but the result and the producers. Every append must have succeeded. */
  pack(out: number[]): LedgerWriter {
    this.state.index.encode(out);
    out.push(this.#entryCount, this.#checkpointEntry, this.#bytesAtCheckpoint, this.#checkpointIntervalBytes);
    return this.#writer;
  }

  static unpack(
    writer: LedgerWriter,
    maxEntryBytes: number,
    producers: ProducerTable,
    input: NumberReader,
  ): LedgerAppender {
    const appender = new LedgerAppender(writer, maxEntryBytes, { index: LedgerIndex.decode(input), producers });
    appender.#entryCount = input.next();
    appender.#checkpointEntry = input.next();
    appender.#bytesAtCheckpoint = input.next();
    appender.#checkpointIntervalBytes = input.next();
    return appender;
  }

  get entryCount(): number {
    return this.#entryCount;
  }

  get closure(): ClosureCheck | undefined {
    return this.#writer.closure;
  }

  get bytesSinceCheckpoint(): number {
    return this.state.index.totals.sizeBytes - this.#bytesAtCheckpoint;
  }

  /** The batch already has its offset. */
  appendBatch(batch: Buffer, appendTimeMs: number, durability: Durability, isChecksumFresh = false): Promise<void> {
    // Opening with the producers of earlier ledgers means that recovery never needs more than the last one.
    const carriesProducers = this.#entryCount === 0 && this.state.producers.size > 0;
    if (carriesProducers || this.bytesSinceCheckpoint >= this.#checkpointIntervalBytes) this.checkpoint();
    applyBatch(this.state, batch, this.#entryCount, appendTimeMs);
    return this.#append(EntryKind.batch, batch, durability, isChecksumFresh ? ownChecksumOf(batch) : undefined);
  }

  checkpoint(): void {
    const payload = encodeCheckpoint(this.state);
    this.#bytesAtCheckpoint = this.state.index.totals.sizeBytes;
    this.#checkpointIntervalBytes = Math.max(CHECKPOINT_INTERVAL_BYTES, payload.length * MIN_BYTES_PER_CHECKPOINT_BYTE);
    this.#lastCheckpoint = this.#append(EntryKind.checkpoint, payload, 'os');
    this.#lastCheckpoint.catch(reportedByNextWrite);
  }

  sync(): Promise<void> {
    return this.#writer.sync();
  }

  async close(): Promise<void> {
    if (this.bytesSinceCheckpoint > 0) this.checkpoint();
    // A store may close a ledger whose last append it refused, and `entryCount` would then name a missing entry.
    await this.#lastCheckpoint;
    await this.#writer.close();
  }

  #append(kind: number, payload: Buffer, durability: Durability, tail?: TailChecksum): Promise<void> {
    const { lastAppendMs: appendTimeMs, sizeBytes: cumulativeBytes } = this.state.index.totals;
    const step = this.#maxPayloadBytes;
    const fragmentCount = Math.ceil(payload.length / step);
    for (let fragment = 0; ; fragment++) {
      const isLast = fragment === fragmentCount - 1;
      if (isLast && kind === EntryKind.checkpoint) this.#checkpointEntry = this.#entryCount - fragment;
      const checkpointEntry = this.#checkpointEntry;
      const envelope = encodeEnvelope({
        kind,
        fragment,
        fragmentCount,
        checkpointEntry,
        appendTimeMs,
        cumulativeBytes,
      });
      const part = fragmentCount === 1 ? payload : payload.subarray(fragment * step, (fragment + 1) * step);
      this.#entryCount++;
      if (isLast) return this.#writer.append([envelope, part], durability, fragmentCount === 1 ? tail : undefined);
      this.#writer.append([envelope, part], 'os').catch(reportedByNextWrite);
    }
  }
}

/** Once an append to a ledger fails every later one does, so only the last of a run needs watching. */
function reportedByNextWrite(): void {}
