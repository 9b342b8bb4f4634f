import { setImmediate } from 'node:timers/promises';
import { StorageError } from '../errors.ts';
import { MemoryLedgerStore } from '../ledger/memory/memory-ledger-store.ts';
import { MemoryMetadataStore } from '../metadata/memory/memory-metadata-store.ts';
import { BatchAttribute, BatchField, endOffsetOf, writeInt64 } from '../records/batch.ts';
import { buildBatch } from '../records/batch-builder.ts';
import { readRecords } from '../records/record-reader.ts';
import { Storage } from '../storage.ts';
import { ManualClock } from './manual-clock.ts';
import { recordingLogger } from './recording-logger.ts';

/** Real storage over memory stores that outlive it, so that a test can restart it, kill it and cut its power. */
export class StorageRig {
  clock = new ManualClock();
  logger = recordingLogger();
  metadata = new MemoryMetadataStore();
  inFlightBytes = 0;
  /** Called with the name of every store operation before it runs. It may throw, or return a promise to hold it up. */
  before = (_operation) => undefined;
  ledgers;
  storage;
  #options;
  #life = { dead: false };
  /** By ledger, how many entries a sync has covered. */
  #synced = new Map();
  #survivors = new Map();

  constructor({ maxEntryBytes = undefined, ...options } = {}) {
    this.ledgers = new MemoryLedgerStore({ maxEntryBytes });
    this.#options = options;
  }

  /** Opens storage anew. Whatever was open before is dead from here, as after `kill -9`. */
  async open() {
    this.#life.dead = true;
    this.#life = { dead: false };
    const meter = (sign) => (bytes) => {
      this.inFlightBytes += sign * bytes;
    };
    this.storage = await Storage.open(this.#backend(this.#life), {
      durability: 'fsync',
      cacheBytes: 1024 * 1024,
      transientBytes: 1024 * 1024,
      inFlight: { reserve: meter(1), release: meter(-1) },
      messageClock: this.clock,
      livenessClock: this.clock,
      logger: this.logger,
      ...this.#options,
    });
    return this.storage;
  }

  async restart() {
    await this.storage.close();
    return this.open();
  }

  cutPower() {
    this.#survivors = new Map(this.#synced);
    return this.open();
  }

  /** The stores work in microtasks, so a few turns finish all that can be finished. */
  async settle() {
    for (let turn = 0; turn < 4; turn++) await setImmediate();
  }

  #backend(life) {
    const guard =
      (operation, run) =>
      (...args) => {
        const proceed = () => (life.dead ? new Promise(() => {}) : run(...args));
        return (async () => this.before(operation))().then(proceed);
      };
    const { ledgers, metadata } = this;
    const create = async (id) => {
      const writer = await ledgers.create(id);
      let count = 0;
      let failure: Error | undefined;
      const markSynced = () => this.#synced.set(id, count);
      markSynced();
      const append = guard('append', async (parts, durability) => {
        if (failure) throw failure;
        const appending = writer.append(parts, durability);
        count++;
        if (durability === 'fsync') markSynced();
        await appending;
      });
      return {
        append: (parts, durability) =>
          append(parts, durability).catch((error) => {
            failure ??= error;
            throw error;
          }),
        sync: guard('sync', async () => void markSynced()),
        close: guard('close', () => writer.close(markSynced())),
      };
    };
    const recover = async (id) => {
      const count = Math.min(await ledgers.recover(id), this.#survivors.get(id) ?? Number.POSITIVE_INFINITY);
      this.#synced.set(id, count);
      return count;
    };
    return {
      ledgers: {
        maxEntryBytes: ledgers.maxEntryBytes,
        allocateId: guard('allocateId', () => ledgers.allocateId()),
        create: guard('create', create),
        read: guard('read', (id, range) => ledgers.read(id, range)),
        recover: guard('recover', recover),
        delete: guard('delete', (id) => ledgers.delete(id)),
      },
      metadata: {
        get: (key) => metadata.get(key),
        list: (parent) => metadata.list(parent),
        commit: guard('commit', (writes) => metadata.commit(writes)),
      },
    };
  }
}

/** For `rig.before`: fails every such operation. */
export const failing = (failed) => (operation) => {
  if (operation === failed) throw new StorageError('WRITE_FAILED', `${failed} was made to fail`);
};

export function batchOf(values, { timestampMs = 1, producer = undefined } = {}) {
  const timestampAt = (index) => (Array.isArray(timestampMs) ? timestampMs[index] : timestampMs);
  const batch = buildBatch(
    values.map((value, index) => ({
      timestampMs: timestampAt(index),
      key: null,
      value: Buffer.from(value),
      headers: [],
    })),
  );
  if (producer) {
    if (producer.transactional) batch.writeUInt16BE(BatchAttribute.transactional, BatchField.attributes);
    writeInt64(batch, producer.id, BatchField.producerId);
    batch.writeInt16BE(producer.epoch ?? 0, BatchField.producerEpoch);
    batch.writeInt32BE(producer.sequence, BatchField.baseSequence);
  }
  return batch;
}

/** Every record from `offset` on, as `offset:value`. */
export async function readAll(log, offset = log.startOffset, maxBytes = 1 << 20) {
  const found = [];
  for (let next = offset; next < log.endOffset; ) {
    const batches = await log.read(next, maxBytes);
    if (batches.length === 0) break;
    found.push(...batches.flatMap((batch) => readRecords(batch)).filter((record) => record.offset >= offset));
    next = endOffsetOf(batches.at(-1));
  }
  return found.map((record) => `${record.offset}:${record.value}`);
}
