import { openOnce } from '../../../storage/open-once.ts';
import {
  BATCH_HEADER_BYTES,
  BatchField,
  baseOffsetOf,
  Codec,
  codecOf,
  endOffsetOf,
} from '../../../storage/records/batch.ts';
import { decompressRecords } from '../../../storage/records/compression/decompress.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import { readSection } from '../../../storage/records/record-reader.ts';
import { Slab } from '../../../storage/slab.ts';
import type { ParsedBatch } from '../topic-subscriptions.ts';

/** About what the objects cost, beyond the records' bytes. */
const BATCH_OVERHEAD_BYTES = 512;
const RECORD_OVERHEAD_BYTES = 128;

/** The checksum tells a batch from what compaction has made of it. */
function keyOf(logId: string, batch: Buffer): string {
  return `${logId}/${baseOffsetOf(batch)}/${batch.readInt32BE(BatchField.checksum)}`;
}

/** A view would keep alive all of a large read, or of a decompressor's spare room, at the price of a small batch. */
function standalone(bytes: Buffer): Buffer {
  // A slab may be used again while the cache still has the batch.
  if (bytes.buffer.byteLength - bytes.length <= BATCH_OVERHEAD_BYTES && !Slab.under(bytes)) return bytes;
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copy.set(bytes);
  return copy;
}

function parse(batch: Buffer, section: Buffer, isShared: boolean, charge: ParsedBatch['charge']): ParsedBatch {
  const records = readSection(batch, section) as (StoredRecord & { batch: ParsedBatch })[];
  const parsed = { baseOffset: baseOffsetOf(batch), endOffset: endOffsetOf(batch), records, isShared, charge };
  for (const record of records) record.batch = parsed;
  return parsed;
}

/** For a reader that has an uncompressed batch to itself. It is not copied, and nothing else keeps it. */
export function parseUnshared(batch: Buffer): ParsedBatch {
  return parse(batch, batch.subarray(BATCH_HEADER_BYTES), false, () => {});
}

/** The batches that subscriptions have read lately, of all topics, within one budget. The oldest goes first. */
export class ParsedBatchCache {
  readonly #maxBytes: number;
  /** Two generations, dropped whole, so that no eviction has to find the oldest entry. */
  #young = new Map<string, ParsedBatch>();
  #old = new Map<string, ParsedBatch>();
  #youngBytes = 0;
  readonly #decompressing = new Map<string, Promise<ParsedBatch>>();

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** Undefined if the batch has to be decompressed first. */
  get(logId: string, batch: Buffer): ParsedBatch | undefined {
    const key = keyOf(logId, batch);
    const known = this.#young.get(key) ?? this.#old.get(key);
    if (known) return known;
    return codecOf(batch) === Codec.none ? this.#parse(key, batch, batch.subarray(BATCH_HEADER_BYTES)) : undefined;
  }

  /** Readers that ask at the same time share the work. */
  async load(logId: string, batch: Buffer): Promise<ParsedBatch> {
    const key = keyOf(logId, batch);
    const decompress = (): Promise<ParsedBatch> =>
      decompressRecords(batch)
        .then((section) => this.#parse(key, batch, section))
        .finally(() => this.#decompressing.delete(key));
    return this.get(logId, batch) ?? openOnce(this.#decompressing, key, decompress);
  }

  #parse(key: string, batch: Buffer, section: Buffer): ParsedBatch {
    let bytes = BATCH_OVERHEAD_BYTES + section.length;
    const charge = (extraBytes: number): void => {
      if (!this.#remove(key, parsed, bytes)) return;
      bytes += extraBytes;
      this.#keep(key, parsed, bytes);
    };
    const parsed = parse(batch, standalone(section), true, charge);
    bytes += parsed.records.length * RECORD_OVERHEAD_BYTES;
    this.#keep(key, parsed, bytes);
    return parsed;
  }

  /** False if it has been dropped already. */
  #remove(key: string, parsed: ParsedBatch, bytes: number): boolean {
    if (this.#young.get(key) !== parsed) return this.#old.get(key) === parsed && this.#old.delete(key);
    this.#youngBytes -= bytes;
    return this.#young.delete(key);
  }

  #keep(key: string, parsed: ParsedBatch, bytes: number): void {
    const generationBytes = this.#maxBytes / 2;
    if (bytes > generationBytes) return;
    if (this.#youngBytes + bytes > generationBytes) {
      this.#old = this.#young;
      this.#young = new Map();
      this.#youngBytes = 0;
    }
    this.#young.set(key, parsed);
    this.#youngBytes += bytes;
  }
}
