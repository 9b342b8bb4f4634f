import type { ByteArea } from '../byte-span.ts';

/** Giving a record to another protocol takes about a kilobyte for each header, however few bytes that has. */
export const MAX_HEADERS_PER_RECORD = 50_000;

export interface RecordHeader {
  readonly name: string;
  readonly value: Buffer | null;
}

/** A record on its way into a batch. */
export interface NewRecord {
  readonly timestampMs: number;
  readonly key: Buffer | null;
  /** Several buffers are joined, which saves a copy of a body that arrived in frames. */
  readonly value: Buffer | readonly Buffer[] | null;
  readonly headers: readonly RecordHeader[];
}

/** A record that writes its key, value and headers into a batch by itself. Those are getters, which spreading leaves out. */
export abstract class SelfWritingRecord implements NewRecord {
  abstract readonly timestampMs: number;
  abstract get key(): NewRecord['key'];
  abstract get value(): NewRecord['value'];
  abstract get headers(): NewRecord['headers'];
  abstract get valueBytes(): number;
  /** What `writeFields` writes. */
  abstract readonly fieldBytes: number;
  /** Returns the position after the last header. */
  abstract writeFields(target: ByteArea, position: number): number;
}

/** A record read from a batch. Its buffers are views of the batch: keeping one keeps the whole batch in memory. */
export interface StoredRecord {
  readonly offset: number;
  readonly timestampMs: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  /** Parses all headers, on each call. */
  headers(): RecordHeader[];
  /** The value of the first header with this name, found without parsing the others. */
  header(name: Buffer): Buffer | null | undefined;
}
