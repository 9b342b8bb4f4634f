import { ByteArea, ByteSpan } from '../byte-span.ts';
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

/** The value of the header at which the scanner stands, if it has this name and a value. */
function nextHeader(area: ByteArea, scanner: RecordScanner, name: ByteSpan): ByteSpan | undefined {
  if (scanner.skipField() !== name.length) return undefined;
  if (!area.matches(name.area, name.start, scanner.position - name.length, scanner.position)) return undefined;
  const length = scanner.skipField();
  return length === NULL_LENGTH ? undefined : new ByteSpan(area, scanner.position - length, scanner.position);
}

/** Holds positions only. A view costs more than the rest of a record's parsing, so each is made when asked for. */
export class RecordView implements StoredRecord {
  readonly offset: number;
  readonly timestampMs: number;
  readonly #area: ByteArea;
  readonly #keyLength: number;
  readonly #keyEnd: number;
  readonly #valueLength: number;
  readonly #valueEnd: number;
  readonly #end: number;

  /** The scanner stands at the record's key. */
  constructor(area: ByteArea, scanner: RecordScanner, offset: number, timestampMs: number) {
    this.offset = offset;
    this.timestampMs = timestampMs;
    this.#area = area;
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

  /** What its spans, and the positions of `scanHeaders`, lie in. */
  get area(): ByteArea {
    return this.#area;
  }

  get keySpan(): ByteSpan | null {
    return this.#span(this.#keyLength, this.#keyEnd);
  }

  get valueSpan(): ByteSpan | null {
    return this.#span(this.#valueLength, this.#valueEnd);
  }

  /** A scanner that stands at the number of headers. */
  scanHeaders(): RecordScanner {
    return new RecordScanner(this.#area.bytes, this.#valueEnd, this.#end);
  }

  headers(): RecordHeader[] {
    this.#area.keep();
    const scanner = this.scanHeaders();
    const headers: RecordHeader[] = [];
    for (let left = scanner.varint(); left > 0; left--) {
      const nameLength = scanner.skipField();
      const name = this.#area.bytes.toString('utf8', scanner.position - nameLength, scanner.position);
      headers.push({ name, value: scanner.field() });
    }
    return headers;
  }

  header(name: Buffer): Buffer | null | undefined {
    this.#area.keep();
    const scanner = new RecordScanner(this.#area.bytes, this.#valueEnd, this.#end);
    for (let left = scanner.varint(); left > 0; left--) {
      const sameLength = scanner.skipField() === name.length;
      if (sameLength && matchesAt(this.#area.bytes, scanner.position - name.length, name)) return scanner.field();
      scanner.skipField();
    }
    return undefined;
  }

  /**
   * Makes something of the values of the first two headers and the record's own value, with no view made. Undefined
   * unless the headers have these names and all three values are there.
   */
  withLeadingHeaders<Made>(
    firstName: ByteSpan,
    secondName: ByteSpan,
    Make: new (first: ByteSpan, second: ByteSpan, value: ByteSpan) => Made,
  ): Made | undefined {
    const area = this.#area;
    const scanner = new RecordScanner(area.bytes, this.#valueEnd, this.#end);
    if (this.#valueLength === NULL_LENGTH || scanner.varint() < 2) return undefined;
    const first = nextHeader(area, scanner, firstName);
    const second = first && nextHeader(area, scanner, secondName);
    return (
      first && second && new Make(first, second, new ByteSpan(area, this.#valueEnd - this.#valueLength, this.#valueEnd))
    );
  }

  #span(length: number, end: number): ByteSpan | null {
    return length === NULL_LENGTH ? null : new ByteSpan(this.#area, end - length, end);
  }

  #view(length: number, end: number): Buffer | null {
    if (length === NULL_LENGTH) return null;
    this.#area.keep();
    return this.#area.bytes.subarray(end - length, end);
  }
}

function scanRecords(batch: Buffer, scanner: RecordScanner): StoredRecord[] {
  const baseOffset = baseOffsetOf(batch);
  const baseTimestampMs = readInt64(batch, BatchField.baseTimestamp);
  const appendTimeMs = attributesOf(batch) & BatchAttribute.logAppendTime ? maxTimestampOf(batch) : undefined;
  const area = new ByteArea(scanner.bytes);
  const records: StoredRecord[] = [];
  for (let left = recordCountOf(batch); left > 0; left--) {
    scanner.enterRecord();
    const createTimeMs = baseTimestampMs + scanner.varlong();
    records.push(new RecordView(area, scanner, baseOffset + scanner.varint(), appendTimeMs ?? createTimeMs));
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
