import kafkajs from 'kafkajs';
import { valuesIn } from '../../protocols/kafka/test-support/kafka-fixture.ts';
import { numbered } from '../../src/migrate/kafka/test-support/copy-rig.ts';
import { Codec } from '../../storage/records/batch.ts';
import { compressRecords } from '../../storage/records/compression/compress.ts';
import { decompressRecords } from '../../storage/records/compression/decompress.ts';
import { withSection } from '../../storage/records/test-support/batches.ts';
import { eventually } from '../support/eventually.ts';

export const TOPICS = {
  orders: { partitions: 4, count: 100_000, configs: { 'min.insync.replicas': '1', 'retention.bytes': '1000000000' } },
  payments: { partitions: 2, count: 600 },
  state: {
    count: 3000,
    configs: { 'cleanup.policy': 'compact', 'segment.ms': '100', 'min.cleanable.dirty.ratio': '0' },
  },
  trimmed: { count: 1000, configs: { 'compression.type': 'lz4' } },
  stamped: { count: 1000, configs: { 'message.timestamp.type': 'LogAppendTime', 'compression.type': 'snappy' } },
  // Its small batches take many rounds, among which the kills fall.
  slow: { count: 1500, configs: { 'max.message.bytes': '600' } },
};

// kafkajs has only gzip. Kafka checks what these write, and they read what Kafka has compressed itself.
for (const codec of [Codec.snappy, Codec.lz4, Codec.zstd]) {
  kafkajs.CompressionCodecs[codec] = () => ({
    compress: (encoder) => compressRecords(encoder.buffer, codec),
    decompress: (section) => decompressRecords(withSection(Buffer.alloc(61), section, codec)),
  });
}

async function fillOrders(source) {
  for (let from = 0; from < TOPICS.orders.count; from += 2500) {
    const messages = numbered(from, from + 2500).map((value, at) => ({
      key: at % 7 === 0 ? null : `key-${at}`,
      value: at < 2 ? [null, ''][at] : value,
      headers: at % 10 === 0 ? { trace: [value, 'again'], empty: '' } : {},
      timestamp: String(1_600_000_000_000 + from - at),
    }));
    const turn = from / 2500;
    await source.send('orders', messages, { partition: turn % 4, compression: turn % 5 });
  }
}

/** In each partition: ten records and a marker, of which every third transaction is aborted. */
async function fillPayments(source) {
  const producer = await source.newProducer({ transactionalId: 'payments', maxInFlightRequests: 1 });
  for (let turn = 0; turn < TOPICS.payments.count / 20; turn++) {
    const transaction = await producer.transaction();
    const messages = numbered(0, 20, `${turn}-`).map((value, at) => ({ value, partition: at % 2 }));
    await source.send('payments', messages, { through: transaction, compression: turn % 2 });
    await (turn % 3 === 1 ? transaction.abort() : transaction.commit());
  }
  const session = await source.session();
  const isMarked = async () =>
    (await session.fetchAll({ name: 'payments' }, [{}, {}])).every(({ lastStableOffset }) => lastStableOffset === 330);
  await eventually(isMarked, 'the last markers');
}

/** Two records of every three are replaced, and the records that close the segment have keys of their own. */
async function fillState(source) {
  const messages = numbered(0, TOPICS.state.count).map((value, at) => ({ key: `${Math.floor(at / 3)}`, value }));
  await source.send('state', messages, { compression: Codec.gzip });
  const session = await source.session();
  let closers = 0;
  const isCompacted = async () => {
    await source.send('state', [{ key: `closer-${closers++}`, value: 'closer' }]);
    return (await valuesIn(await session.fetch({ name: 'state' })))[0] === 'v2';
  };
  await eventually(isCompacted, 'compaction', { intervalMs: 150, timeoutMs: 120_000 });
}

async function fillOthers(source) {
  for (const topic of ['trimmed', 'stamped']) {
    for (const from of [0, 500]) await source.send(topic, numbered(from, from + 500));
  }
  await source.trim('trimmed', 321);
  const batches = Array.from({ length: TOPICS.slow.count / 25 }, (_, turn) => numbered(turn * 25, turn * 25 + 25));
  for (const values of batches) await source.send('slow', values);
}

/** Gives each group's offsets, by topic and partition. */
export async function fillKafka(source) {
  for (const [name, { configs, partitions }] of Object.entries(TOPICS)) await source.create(name, configs, partitions);
  const session = await source.session();
  for (const [name, { partitions = 1 }] of Object.entries(TOPICS)) {
    const hasLeaders = async () =>
      (await session.fetchAll({ name }, Array(partitions).fill({}))).every(({ errorCode }) => errorCode === 0);
    await eventually(hasLeaders, `the leaders of ${name}`);
  }
  await Promise.all([fillOrders, fillPayments, fillState, fillOthers].map((fill) => fill(source)));

  const byGroup = {
    billing: { orders: [24_000, 23_456, 25_000, 24_999], stamped: [777] },
    // An aborted record and a marker; a record that compaction removed; below the start.
    'in-gaps': { payments: [15, 43], state: [1501], trimmed: [100] },
    'at-the-end': { payments: [330, 329], trimmed: [1000], slow: [1499] },
    late: { payments: [0, 0], trimmed: [400] },
  };
  const commit = async (groupId) => {
    for (const [topic, offsets] of Object.entries(byGroup[groupId])) {
      for (const [partition, offset] of offsets.entries()) await source.commit(groupId, topic, offset, { partition });
    }
  };
  for (const groupId of Object.keys(byGroup)) await commit(groupId);
  const moveOn = () => {
    byGroup.late = { payments: [205, 208], trimmed: [900] };
    return commit('late');
  };
  return { byGroup, moveOn };
}

/** Every record, as Kafka gives it to a `read_committed` consumer. */
export async function readCommitted(source) {
  const consumer = await source.connected(source.kafka.consumer({ groupId: 'witness', maxWaitTimeInMs: 20 }));
  const unread = new Set(
    Object.entries(TOPICS).flatMap(([topic, { partitions = 1 }]) => numbered(0, partitions, topic)),
  );
  const all = [];
  await consumer.subscribe({ topics: Object.keys(TOPICS), fromBeginning: true });
  const eachBatch = async ({ batch: { topic, partition, messages } }) => {
    for (const message of messages) all.push({ ...message, topic, partition });
  };
  consumer.on(consumer.events.END_BATCH_PROCESS, ({ payload: { topic, partition, offsetLag } }) => {
    if (Number(offsetLag) === 0) unread.delete(topic + partition);
  });
  await consumer.run({ autoCommit: false, eachBatch });
  await eventually(() => unread.size === 0, 'the records of Kafka', { timeoutMs: 120_000 });
  await consumer.disconnect();
  return all;
}
