import { randomUUID } from 'node:crypto';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { BatchField, writeInt64 } from '../../../storage/records/batch.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { writeChecksum } from '../../../storage/records/batch-checksum.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { CreateTopics } from '../requests/create-topics.ts';
import { Fetch } from '../requests/fetch-api.ts';
import { InitProducerId } from '../requests/init-producer-id.ts';
import { ListOffsets } from '../requests/list-offsets.ts';
import { Metadata } from '../requests/metadata.ts';
import { Produce } from '../requests/produce.ts';
import { rangeOf } from '../wire/schema.ts';
import { startKafkaBroker } from './kafka-broker.ts';
import { RawClient } from './raw-client.ts';

/** With `KAFKA_BROKERS` set, the tests run against that broker, which shows that they expect what Kafka does. */
const externalEndpoint = process.env.KAFKA_BROKERS;

export const onlyOnHeadrace = (reason) => ({ skip: externalEndpoint ? `differs from Kafka: ${reason}` : false });

export const uniqueName = () => `raw-${randomUUID()}`;

export function versionsOf(api, from = 0) {
  const { min, max } = rangeOf(api.versions);
  return Array.from({ length: max + 1 }, (_, version) => version).slice(Math.max(min, from));
}

/** Starts a broker for the test, and returns the way to connect to it. */
export async function kafkaFor(t) {
  const broker = externalEndpoint ? undefined : await startKafkaBroker();
  const sessions = [];
  t.teardown(async () => {
    await Promise.all(sessions.map((session) => session.client.close()));
    await broker?.stop();
  });
  return async () => {
    const session = await KafkaSession.connect(externalEndpoint ?? broker.endpoint);
    sessions.push(session);
    return session;
  };
}

/** Each item is a value, or the fields of a record. */
export function batchOf(...items) {
  const records = items.map((item) => (typeof item === 'string' ? { value: item } : item));
  return buildBatch(
    records.map(({ value = '', key, timestampMs = Date.now() }) => ({
      timestampMs,
      key: key === undefined ? null : Buffer.from(key),
      value: Buffer.from(value),
      headers: [],
    })),
  );
}

export function edited(batch, edit) {
  const copy = Buffer.from(batch);
  edit(copy);
  writeChecksum(copy);
  return copy;
}

export function fromProducer(batch, producerId, sequence, epoch = 0) {
  return edited(batch, (copy) => {
    writeInt64(copy, producerId, BatchField.producerId);
    copy.writeInt16BE(epoch, BatchField.producerEpoch);
    copy.writeInt32BE(sequence, BatchField.baseSequence);
  });
}

/** The whole batches of a record set. Kafka may end one with part of a batch. */
export function batchesIn(records) {
  const end = records.length < 12 ? Number.POSITIVE_INFINITY : 12 + records.readInt32BE(BatchField.length);
  return end > records.length ? [] : [records.subarray(0, end), ...batchesIn(records.subarray(end))];
}

export async function valuesIn({ records }) {
  const batches = await Promise.all(batchesIn(records).map((batch) => readAnyRecords(batch)));
  return batches.flat().map((record) => record.value.toString());
}

export function newTopic(name, { configs = {}, ...fields } = {}) {
  const entries = Object.entries(configs).map(([name, value]) => ({ name, value }));
  return { name, numPartitions: 1, replicationFactor: 1, assignments: [], configs: entries, ...fields };
}

export function produceRequest(topic, records, { acks = -1, index = 0, ...fields } = {}) {
  return { acks, timeoutMs: 30_000, topicData: [{ ...topic, partitionData: [{ index, records }] }], ...fields };
}

export function fetchRequest(topic, partitions, fields = {}) {
  const wanted = partitions.map((given, partition) => ({
    partition,
    fetchOffset: 0,
    partitionMaxBytes: 2 ** 20,
    ...given,
  }));
  return {
    maxWaitMs: 0,
    minBytes: 1,
    topics: [{ topic: topic.name, topicId: topic.topicId, partitions: wanted }],
    ...fields,
  };
}

/** Short forms of the usual requests. A topic is `{ name, topicId }`. */
export class KafkaSession {
  static async connect(endpoint) {
    return new KafkaSession(await RawClient.connect(endpoint));
  }

  constructor(client) {
    this.client = client;
  }

  send(api, version, request) {
    return this.client.send(api, version, request);
  }

  async createTopic(fields = {}, name = uniqueName()) {
    const wanted = newTopic(name, fields);
    const [created] = (await this.send(CreateTopics, 7, { topics: [wanted] })).topics;
    if (created.errorCode !== 0) throw new Error(`CreateTopics failed: ${created.errorMessage}`);
    const topic = { name, topicId: created.topicId };
    const isReady = async () =>
      (await this.fetchAll(topic, Array(wanted.numPartitions).fill({}))).every((p) => p.errorCode === 0);
    // Kafka answers before the topic is usable. Headrace must not.
    if (externalEndpoint) await eventually(isReady, 'the new topic');
    return topic;
  }

  async describe(name, { version = 13, ...fields } = {}) {
    return (await this.send(Metadata, version, { topics: [{ name }], allowAutoTopicCreation: false, ...fields }))
      .topics[0];
  }

  async produce(topic, records, { version = 12, ...fields } = {}) {
    return (await this.send(Produce, version, produceRequest(topic, records, fields))).responses[0]
      .partitionResponses[0];
  }

  async fetchAll(topic, partitions, { version = 12, ...fields } = {}) {
    return (await this.send(Fetch, version, fetchRequest(topic, partitions, fields))).responses[0].partitions;
  }

  async fetch(topic, partition = {}, fields = {}) {
    return (await this.fetchAll(topic, [partition], fields))[0];
  }

  async listOffset({ name }, timestamp, { version = 11, ...fields } = {}) {
    const topics = [{ name, partitions: [{ partitionIndex: 0, timestamp, ...fields }] }];
    return (await this.send(ListOffsets, version, { replicaId: -1, topics, timeoutMs: 30_000 })).topics[0]
      .partitions[0];
  }

  initProducerId({ version = 5, ...fields } = {}) {
    const attempt = async () => {
      const response = await this.send(InitProducerId, version, {
        transactionalId: null,
        transactionTimeoutMs: 1000,
        ...fields,
      });
      // Kafka answers COORDINATOR_LOAD_IN_PROGRESS until it has a block of ids.
      return response.errorCode !== 14 && response;
    };
    return eventually(attempt, 'a producer id');
  }
}
