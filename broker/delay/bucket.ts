import { setImmediate as nextTurn } from 'node:timers/promises';
import { putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../storage/metadata/metadata-store.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import type { NewRecord, StoredRecord } from '../../storage/records/record.ts';
import type { PrivateQueue, PrivateQueueIdentity, PrivateQueues } from '../queues/private-queues.ts';
import type { Span } from './time-buckets.ts';

/** A batch takes no further record once it is this large. */
const BATCH_BYTES = 256 * 1024;
/** Roughly what a record takes in memory beyond its bytes. */
const RECORD_OVERHEAD_BYTES = 512;

/** Where the buckets of some indexes are kept. */
export interface BucketHome {
  readonly queues: PrivateQueues;
  readonly metadata: MetadataStore;
  /** Each durable bucket has a key below this one. */
  readonly parentKey: string;
  readonly ownershipKey: string;
}

export interface BucketDefinition extends Span {
  readonly id: string;
  readonly indexId: string;
}

/** A record that has been read from a bucket, and stays in it until it is acknowledged. */
export interface Taken {
  readonly offset: number;
  readonly bytes: number;
  readonly record: StoredRecord;
}

interface Batch {
  readonly records: NewRecord[];
  bytes: number;
  mustSync: boolean;
}

function bytesOf({ key, value, headers }: NewRecord): number {
  let bytes = RECORD_OVERHEAD_BYTES + (key?.length ?? 0);
  for (const header of headers) bytes += header.value?.length ?? 0;
  if (value === null || value instanceof Uint8Array) return bytes + (value?.length ?? 0);
  return value.reduce((sum, part) => sum + part.length, bytes);
}

export function copyOf(record: StoredRecord): NewRecord {
  return { timestampMs: record.timestampMs, key: record.key, value: record.value, headers: record.headers() };
}

/** The records that fall due within one span, in order of arrival, in a private queue that opens on first use. */
export class Bucket {
  readonly definition: BucketDefinition;
  readonly #home: BucketHome;
  readonly #identity: PrivateQueueIdentity;
  readonly #onAppendEnded: () => void;
  readonly #appends = new Set<Promise<void>>();
  #needsKey: boolean;
  #opening: Promise<PrivateQueue> | undefined;
  #queue: PrivateQueue | undefined;
  #gathering: { readonly batch: Batch; readonly stored: Promise<void> } | undefined;

  constructor(
    definition: BucketDefinition,
    home: BucketHome,
    kind: 'stored' | 'new' | 'transient',
    onAppendEnded: () => void,
  ) {
    this.definition = definition;
    this.#home = home;
    const { ownershipKey } = home;
    this.#identity = { id: definition.id, durable: kind !== 'transient', ownershipKey, uncached: true };
    this.#needsKey = kind === 'new';
    this.#onAppendEnded = onAppendEnded;
  }

  /** Zero until the bucket is open. */
  get count(): number {
    const backlog = this.#queue?.backlog;
    return backlog ? backlog.readyCount + backlog.unacknowledgedCount : 0;
  }

  get isAppending(): boolean {
    return this.#appends.size > 0;
  }

  open(): Promise<PrivateQueue> {
    this.#opening ??= this.#open().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** Records added in one turn share a batch, and the promise that it is stored. */
  add(record: NewRecord, mustSync: boolean): Promise<void> {
    if (!this.#gathering || this.#gathering.batch.bytes >= BATCH_BYTES) this.#gathering = this.#startBatch();
    const { batch, stored } = this.#gathering;
    batch.records.push(record);
    batch.bytes += bytesOf(record);
    batch.mustSync ||= mustSync;
    return stored;
  }

  /** Reads on into `taken` until that has `maxBytes` or nothing is left. Returns whether it read anything. */
  async fill(taken: Taken[], maxBytes: number): Promise<boolean> {
    const { backlog } = await this.open();
    if (backlog.readyCount === 0) return false;
    const lengthBefore = taken.length;
    for (let total = taken.reduce((sum, { bytes }) => sum + bytes, 0); total < maxBytes; ) {
      const record = backlog.head();
      if (!record) break;
      if (record instanceof Promise) {
        await record;
        continue;
      }
      backlog.claim(record.offset);
      const bytes = bytesOf(copyOf(record));
      taken.push({ offset: record.offset, bytes, record });
      total += bytes;
    }
    return taken.length > lengthBefore;
  }

  acknowledge(taken: readonly Taken[]): void {
    for (const { offset } of taken) this.#queue?.backlog.acknowledge(offset);
  }

  putBack(taken: readonly Taken[]): void {
    for (const { offset } of taken) this.#queue?.backlog.release(offset);
  }

  /** Resolves once the records added so far are stored or have failed. */
  async settled(): Promise<void> {
    await Promise.all(this.#appends);
  }

  async erase(): Promise<void> {
    await this.settled();
    await Promise.allSettled([this.#opening]);
    const deletions = this.#identity.durable ? [{ type: 'delete', key: this.#key } as const] : [];
    await this.#home.queues.delete([this.#identity], deletions);
  }

  get #key(): string {
    return `${this.#home.parentKey}/${metadataKey(this.definition.id)}`;
  }

  async #open(): Promise<PrivateQueue> {
    // The key comes first, or a crash could leave records that nothing leads to.
    if (this.#needsKey) await this.#home.metadata.commit([putJson(this.#key, this.definition)]);
    this.#needsKey = false;
    this.#queue = await this.#home.queues.open(this.#identity);
    return this.#queue;
  }

  #startBatch(): { batch: Batch; stored: Promise<void> } {
    const batch: Batch = { records: [], bytes: 0, mustSync: false };
    const stored = this.#store(batch);
    const end = (): void => {
      this.#appends.delete(ended);
      this.#onAppendEnded();
    };
    const ended = stored.then(end, end);
    this.#appends.add(ended);
    return { batch, stored };
  }

  async #store(batch: Batch): Promise<void> {
    const [queue] = await Promise.all([this.open(), nextTurn()]).finally(() => {
      if (this.#gathering?.batch === batch) this.#gathering = undefined;
    });
    await queue.append(buildBatch(batch.records.splice(0)), batch.mustSync ? 'fsync' : undefined);
  }
}
