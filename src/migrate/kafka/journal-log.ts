import { ErrorCode } from '../../../protocols/kafka/error-codes.ts';
import { AddPartitionsToTxn } from '../../../protocols/kafka/transactions/requests/add-partitions-to-txn.ts';
import { EndTxn } from '../../../protocols/kafka/transactions/requests/end-txn.ts';
import { endOffsetOf } from '../../../storage/records/batch.ts';
import type { NewRecord, StoredRecord } from '../../../storage/records/record.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import type { Cluster } from './client/cluster.ts';
import { committedBatches, wholeBatches } from './client/committed-batches.ts';
import { CopyFailure, check } from './client/failure.ts';
import { only, type Place } from './client/leaders.ts';
import { fetchBatches, listOffsets, produceBatches } from './client/partitions.ts';
import { newProducer, type Producer, producerBatch } from './client/producer.ts';
import { createTopic, listedTopic } from './client/topics.ts';

export const JOURNAL_TOPIC = '__headrace_migration';
const TRANSACTIONAL_ID = 'headrace-migrate-kafka';
const MIB = 1024 * 1024;
const CONFIGS = new Map([
  ['cleanup.policy', 'compact'],
  ['segment.bytes', String(16 * MIB)],
  ['max.message.bytes', String(16 * MIB)],
  // The broker's clock then dates the entries, and this machine's may be wrong.
  ['message.timestamp.type', 'LogAppendTime'],
]);
/** Reading one entry back costs its whole batch. */
const BATCH_BYTES = MIB / 4;
const FETCH_BYTES = 4 * MIB;
const FENCED: readonly (number | undefined)[] = [
  ErrorCode.ProducerFenced,
  ErrorCode.InvalidProducerEpoch,
  ErrorCode.InvalidProducerIdMapping,
];

export type Entry = readonly [key: string, value: string];

function* batchesOf(entries: readonly Entry[]): Generator<NewRecord[]> {
  let records: NewRecord[] = [];
  let bytes = 0;
  for (const [key, value] of entries) {
    records.push({ timestampMs: 0, key: Buffer.from(key), value: Buffer.from(value), headers: [] });
    bytes += key.length + value.length;
    if (bytes < BATCH_BYTES) continue;
    yield records;
    [records, bytes] = [[], 0];
  }
  if (records.length > 0) yield records;
}

/**
 * A compacted topic in the target, written in transactions. They are synced whatever the broker's durability, and the
 * run that starts last holds the transactional id, so an earlier one can add nothing more.
 */
export class JournalLog {
  readonly #target: Cluster;
  readonly #place: Place;
  readonly #producer: Producer | undefined;
  #sequence = 0;

  private constructor(target: Cluster, topicId: string, producer?: Producer) {
    this.#target = target;
    this.#place = { name: JOURNAL_TOPIC, topicId, index: 0 };
    this.#producer = producer;
  }

  static async takeOver(target: Cluster): Promise<JournalLog> {
    if (!target.topics.has(JOURNAL_TOPIC)) {
      await createTopic(target, { name: JOURNAL_TOPIC, partitionCount: 1, configs: CONFIGS });
      await target.retrying(() => target.refresh());
    }
    const { topicId } = await listedTopic(target, JOURNAL_TOPIC, 1);
    return new JournalLog(target, topicId, await newProducer(target, TRANSACTIONAL_ID));
  }

  /** Changes nothing, and disturbs no run. */
  static forReading(target: Cluster): JournalLog | undefined {
    const topic = target.topics.get(JOURNAL_TOPIC);
    return topic && new JournalLog(target, topic.topicId);
  }

  get isWritable(): boolean {
    return this.#producer !== undefined;
  }

  async *readAll(): AsyncGenerator<StoredRecord> {
    const start = only(await listOffsets(this.#target, [this.#place], 'start')).offset;
    if (start > 0) throw new CopyFailure('conflict', `records have been deleted from ${JOURNAL_TOPIC}`);
    const end = only(await listOffsets(this.#target, [this.#place], 'stable')).offset;
    for (let offset = 0; offset < end; ) {
      const read = { ...this.#place, offset, maxBytes: FETCH_BYTES };
      const fetched = only(await fetchBatches(this.#target, [read], FETCH_BYTES));
      if (!fetched.records?.length) throw new CopyFailure('failure', `${JOURNAL_TOPIC} ends early, at ${offset}`);
      for (const { batch, isVisible } of committedBatches(fetched)) {
        if (isVisible) yield* await readAnyRecords(batch);
        offset = endOffsetOf(batch);
      }
    }
  }

  /** The value of a committed entry that no other has replaced. */
  async readAt(offset: number): Promise<string> {
    const read = { ...this.#place, offset, maxBytes: 1 };
    const [batch] = wholeBatches(only(await fetchBatches(this.#target, [read], 1, 'uncommitted')).records);
    const value = batch && (await readAnyRecords(batch)).find((record) => record.offset === offset)?.value;
    if (!value) throw new CopyFailure('conflict', `offset ${offset} is missing from ${JOURNAL_TOPIC}`);
    return value.toString();
  }

  /** Writes all or none, and gives their offsets. One call at a time. */
  async write(entries: readonly Entry[]): Promise<number[]> {
    const producer = this.#producer;
    if (!producer) throw new TypeError('the journal was opened for reading');
    try {
      await this.#begin(producer);
      const offsets: number[] = [];
      for (const records of batchesOf(entries)) {
        const batch = producerBatch(records, producer, this.#sequence, { isTransactional: true });
        const { baseOffset } = only(await produceBatches(this.#target, [{ ...this.#place, batch }], TRANSACTIONAL_ID));
        this.#sequence += records.length;
        for (const index of records.keys()) offsets.push(baseOffset + index);
      }
      await this.#commit(producer);
      return offsets;
    } catch (error) {
      if (!(error instanceof CopyFailure && FENCED.includes(error.code))) throw error;
      throw new CopyFailure('conflict', 'another run of this command has taken over, so this one has stopped');
    }
  }

  #begin({ producerId, producerEpoch }: Producer): Promise<void> {
    return this.#target.atCoordinator('transaction', TRANSACTIONAL_ID, async (connection) => {
      const { resultsByTopicV3AndBelow: results } = await connection.send(AddPartitionsToTxn, {
        v3AndBelowTransactionalId: TRANSACTIONAL_ID,
        v3AndBelowProducerId: producerId,
        v3AndBelowProducerEpoch: producerEpoch,
        v3AndBelowTopics: [{ name: JOURNAL_TOPIC, partitions: [0] }],
      });
      const errorCode = results[0]?.resultsByPartition[0]?.partitionErrorCode ?? ErrorCode.UnknownServerError;
      check({ errorCode }, `begin a write to ${JOURNAL_TOPIC}`);
    });
  }

  #commit(producer: Producer): Promise<void> {
    return this.#target.atCoordinator('transaction', TRANSACTIONAL_ID, async (connection) => {
      const request = { ...producer, transactionalId: TRANSACTIONAL_ID, committed: true };
      check(await connection.send(EndTxn, request), `commit a write to ${JOURNAL_TOPIC}`);
    });
  }
}
