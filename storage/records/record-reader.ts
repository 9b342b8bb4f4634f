import {
  attributesOf,
  BATCH_HEADER_BYTES,
  BatchAttribute,
  BatchField,
  baseOffsetOf,
  Codec,
  codecOf,
  maxTimestampOf,
  readInt64,
  recordCountOf,
} from './batch.ts';
import { decompressRecords } from './compression/decompress.ts';
import type { RecordHeader, StoredRecord } from './record.ts';
import { NULL_LENGTH, RecordScanner } from './record-scanner.ts';

function matchesAt(bytes: Buffer, position: number, name: Buffer): boolean {
  // Backwards, because reserved names share their beginnings.
  for (let index = name.length - 1; index >= 0; index--) if (bytes[position + index] !== name[index]) return false;
  return true;
}

/** Holds positions only. A view costs more than the rest of a record's parsing, so each is made when asked for. */
class RecordView implements StoredRecord {
  readonly offset: number;
  readonly timestampMs: number;
  readonly #bytes: Buffer;
  readonly #keyLength: number;
  readonly #keyEnd: number;
  readonly #valueLength: number;
  readonly #valueEnd: number;
  readonly #end: number;

  /** The scanner stands at the record's key. */
  constructor(scanner: RecordScanner, offset: number, timestampMs: number) {
    this.offset = offset;
    this.timestampMs = timestampMs;
    this.#bytes = scanner.bytes;
    this.#keyLength = scanner.skipField();
    this.#keyEnd = scanner.position;
    this.#valueLength = scanner.skipField();
    this.#valueEnd = scanner.position;
    this.#end = scanner.end;
  }

  get key(): Buffer | null {
    return this.#view(this.#keyLength, this.#keyEnd);
  }

  get value(): Buffer | null {
    return this.#view(this.#valueLength, this.#valueEnd);
  }

  headers(): RecordHeader[] {
    const scanner = new RecordScanner(this.#bytes, this.#valueEnd, this.#end);
    const headers: RecordHeader[] = [];
    for (let left = scanner.varint(); left > 0; left--) {
      const nameLength = scanner.skipField();
      const name = this.#bytes.toString('utf8', scanner.position - nameLength, scanner.position);
      headers.push({ name, value: scanner.field() });
    }
    return headers;
  }

  header(name: Buffer): Buffer | null | undefined {
    const scanner = new RecordScanner(this.#bytes, this.#valueEnd, this.#end);
    for (let left = scanner.varint(); left > 0; left--) {
      const sameLength = scanner.skipField() === name.length;
      if (sameLength && matchesAt(this.#bytes, scanner.position - name.length, name)) return scanner.field();
      scanner.skipField();
    }
    return undefined;
  }

  #view(length: number, end: number): Buffer | null {
    return length === NULL_LENGTH ? null : this.#bytes.subarray(end - length, end);
  }
}

function scanRecords(batch: Buffer, scanner: RecordScanner): StoredRecord[] {
  const baseOffset = baseOffsetOf(batch);
  const baseTimestampMs = readInt64(batch, BatchField.baseTimestamp);
  const appendTimeMs = attributesOf(batch) & BatchAttribute.logAppendTime ? maxTimestampOf(batch) : undefined;
  const records: StoredRecord[] = [];
  for (let left = recordCountOf(batch); left > 0; left--) {
    scanner.enterRecord();
    const createTimeMs = baseTimestampMs + scanner.varlong();
    records.push(new RecordView(scanner, baseOffset + scanner.varint(), appendTimeMs ?? createTimeMs));
    scanner.position = scanner.end;
  }
  return records;
}

/** The records of an uncompressed batch. Their `key` and `value` are getters, which spreading a record leaves out. */
export function readRecords(batch: Buffer): StoredRecord[] {
  if (codecOf(batch) !== Codec.none) throw new TypeError('a compressed batch must be read with readAnyRecords');
  return scanRecords(batch, new RecordScanner(batch, BATCH_HEADER_BYTES, batch.length));
}

/** The records of a batch, compressed or not. */
export async function readAnyRecords(batch: Buffer): Promise<StoredRecord[]> {
  if (codecOf(batch) === Codec.none) return readRecords(batch);
  return readSection(batch, await decompressRecords(batch));
}

/** The records of a batch, from its records section as it is once decompressed. They are views of `section` alone. */
export function readSection(batch: Buffer, section: Buffer): StoredRecord[] {
  return scanRecords(batch, new RecordScanner(section, 0, section.length));
}
