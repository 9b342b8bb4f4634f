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
