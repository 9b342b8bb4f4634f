import { BatchAttribute, BatchField, Codec, endOffsetOf, producerIdOf, writeInt64 } from '../../records/batch.ts';
import { buildBatch } from '../../records/batch-builder.ts';
import { recompress } from '../../records/batch-rebuild.ts';
import { buildMarker, isAbortMarker, isMarker, isTransactional } from '../../records/marker.ts';
import { readAnyRecords } from '../../records/record-reader.ts';
import { StorageRig } from '../../test-support/storage-rig.ts';
import { compactLog } from '../compact-log.ts';

export const POLICY = {
  deleteRetentionMs: 1000,
  minCompactionLagMs: 0,
  maxCompactionLagMs: Number.POSITIVE_INFINITY,
  minCleanableDirtyRatio: 0,
  segmentBytes: 1 << 20,
  segmentMs: Number.POSITIVE_INFINITY,
  retentionMs: Number.POSITIVE_INFINITY,
};

/** One log to write keyed records to and compact. A record is written `key=value`, and a tombstone `key`. */
export class CompactionRig extends StorageRig {
  log;

  async open() {
    const storage = await super.open();
    this.log = await storage.logs.open('log', { ledgerBytes: POLICY.segmentBytes });
    return storage;
  }

  async write(records, { codec = Codec.none, producerId = undefined, transactional = true } = {}) {
    const batch = buildBatch(
      records.map((record) => {
        const [key, value = null] = record.split('=').map((part) => Buffer.from(part));
        return { timestampMs: this.clock.nowMs(), key, value, headers: [] };
      }),
    );
    if (producerId !== undefined) {
      const sequence = (this.log.producers().find(({ id }) => id === producerId)?.lastSequence ?? -1) + 1;
      if (transactional) batch.writeUInt16BE(BatchAttribute.transactional, BatchField.attributes);
      writeInt64(batch, producerId, BatchField.producerId);
      batch.writeInt16BE(0, BatchField.producerEpoch);
      batch.writeInt32BE(sequence, BatchField.baseSequence);
    }
    return this.log.append(await recompress(batch, codec));
  }

  /** Writes each record as a batch, and closes the ledger. */
  async ledger(...records) {
    for (const record of records) await this.write([record]);
    await this.log.roll();
  }

  end(producerId, committed, durability = undefined) {
    const marker = buildMarker({ producerId, producerEpoch: 0, committed, timestampMs: this.clock.nowMs() });
    return this.log.append(marker, durability);
  }

  compact({ maxKeys = 1000, pause = () => undefined, ...policy } = {}) {
    return compactLog({ log: this.log, policy: { ...POLICY, ...policy }, clock: this.clock, maxKeys, pause });
  }

  async batches() {
    return this.log.read(this.log.startOffset, Number.MAX_SAFE_INTEGER);
  }

  /** Every batch in a word: its records, `commit`, `abort`, or where it ends if it was emptied. */
  async outline() {
    const describe = async (batch) => {
      const records = await readAnyRecords(batch);
      if (records.length === 0) return `empty<${endOffsetOf(batch)}`;
      if (isMarker(batch)) return isAbortMarker(batch) ? 'abort' : 'commit';
      return records.map((record) => `${record.offset}:${textOf(record)}`).join();
    };
    return (await Promise.all((await this.batches()).map(describe))).join(' ');
  }

  /** Every record, marked as a Java consumer would judge it from the markers and the list of aborted transactions. */
  async records() {
    const { startOffset, endOffset } = this.log;
    const listed = await this.log.abortedBetween(startOffset, endOffset);
    const aborting = new Set();
    const found = [];
    for (const batch of await this.batches()) {
      while (listed[0]?.firstOffset < endOffsetOf(batch)) aborting.add(listed.shift().producerId);
      if (isAbortMarker(batch)) aborting.delete(producerIdOf(batch));
      if (isMarker(batch)) continue;
      const aborted = isTransactional(batch) && aborting.has(producerIdOf(batch));
      for (const record of await readAnyRecords(batch)) {
        if (record.offset >= startOffset) found.push({ offset: record.offset, text: textOf(record), aborted });
      }
    }
    return found;
  }
}

function textOf({ key, value }) {
  return value === null ? `${key}` : `${key}=${value}`;
}

export async function openRig(options = {}) {
  const rig = new CompactionRig(options);
  await rig.open();
  return rig;
}
