import t from 'tap';
import { leaderEpochOf } from '../../storage/records/batch.ts';
import { ErrorCode } from './error-codes.ts';
import { OffsetForLeaderEpoch } from './requests/offset-for-leader-epoch.ts';
import { startKafkaBroker } from './test-support/kafka-broker.ts';
import { batchesIn, batchOf, fromProducer, KafkaSession, valuesIn } from './test-support/kafka-fixture.ts';

/** Runs `use` against a broker on `dataDir`, from its start to its stop. */
async function during(dataDir, use) {
  const broker = await startKafkaBroker({ dataDir });
  const kafka = await KafkaSession.connect(broker.endpoint);
  try {
    return await use(kafka);
  } finally {
    await kafka.client.close();
    await broker.stop();
  }
}

t.test('a restart keeps topic ids, raises the leader epoch and remembers where the old one ended', async (t) => {
  const dataDir = t.testdir();
  const topic = await during(dataDir, async (kafka) => {
    const created = await kafka.createTopic();
    await kafka.produce(created, batchOf('a', 'b'));
    return created;
  });
  const epoch = await during(dataDir, async (kafka) => {
    const { topicId, partitions } = await kafka.describe(topic.name);
    const [{ leaderEpoch }] = partitions;
    t.equal(topicId, topic.topicId);
    t.ok(leaderEpoch > 0);
    t.has(await kafka.fetch(topic, { currentLeaderEpoch: 0 }), { errorCode: ErrorCode.FencedLeaderEpoch });
    await kafka.produce(topic, batchOf('c'), { version: 13 });
    const { records } = await kafka.fetch(topic, { currentLeaderEpoch: leaderEpoch }, { version: 18 });
    t.same(batchesIn(records).map(leaderEpochOf), [0, leaderEpoch]);
    const partitions0 = [{ partition: 0, currentLeaderEpoch: leaderEpoch, leaderEpoch: 0 }];
    const { topics } = await kafka.send(OffsetForLeaderEpoch, 4, {
      topics: [{ topic: topic.name, partitions: partitions0 }],
    });
    t.has(topics[0].partitions, [{ errorCode: 0, leaderEpoch: 0, endOffset: 2 }]);
    t.has(await kafka.listOffset(topic, -2), { offset: 0, leaderEpoch: 0 });
    t.has(await kafka.listOffset(topic, -1), { offset: 3, leaderEpoch });
    return leaderEpoch;
  });
  const epochs = [epoch];
  for (let restarts = 0; restarts < 2; restarts++) {
    await during(dataDir, async (kafka) => {
      const [{ leaderEpoch }] = (await kafka.describe(topic.name)).partitions;
      t.has(
        await kafka.fetch(topic, { currentLeaderEpoch: leaderEpoch }),
        { errorCode: 0 },
        'Metadata and the log agree',
      );
      epochs.push(leaderEpoch);
    });
  }
  t.same(
    epochs,
    epochs.toSorted((a, b) => a - b),
    'the epoch never falls',
  );
});

t.test('after a restart a retried batch is still a repeat, and no producer id is given out again', async (t) => {
  const dataDir = t.testdir();
  const { topic, producerId } = await during(dataDir, async (kafka) => {
    const topic = await kafka.createTopic();
    const { producerId } = await kafka.initProducerId();
    for (const sequence of [0, 1])
      await kafka.produce(topic, fromProducer(batchOf(`${sequence}`), producerId, sequence));
    return { topic, producerId };
  });
  await during(dataDir, async (kafka) => {
    const send = (sequence) => kafka.produce(topic, fromProducer(batchOf(`${sequence}`), producerId, sequence));
    t.has(await send(1), { errorCode: 0, baseOffset: 1 });
    t.has(await send(3), { errorCode: ErrorCode.OutOfOrderSequenceNumber });
    t.has(await send(2), { errorCode: 0, baseOffset: 2 });
    t.same(await valuesIn(await kafka.fetch(topic)), ['0', '1', '2']);
    t.ok((await kafka.initProducerId()).producerId > producerId);
  });
});

t.test('stopping answers a long poll and closes the connection', async (t) => {
  const broker = await startKafkaBroker();
  const kafka = await KafkaSession.connect(broker.endpoint);
  const topic = await kafka.createTopic();
  // Sent in one piece, so the poll has started by the time that the first response arrives.
  kafka.client.socket.cork();
  const [first, polling] = [kafka.fetch(topic), kafka.fetch(topic, {}, { maxWaitMs: 500_000 })];
  kafka.client.socket.uncork();
  await first;
  await broker.stop();
  t.has(await polling, { errorCode: 0 });
  await kafka.client.closed;
});
