import kafkajs from 'kafkajs';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { DEPARTURES, failNextAppend, KafkaCluster } from './test-support/kafka-cluster.ts';

const PARTITIONS = [0, 1, 2, 3];
const RETRY = { initialRetryTime: 10, maxRetryTime: 100, retries: 100 };

t.test('kafkajs reads each committed record once and in order, whatever befalls the brokers', async (t) => {
  const clients = [];
  t.teardown(() => Promise.all(clients.map((client) => client.disconnect())));
  const cluster = await KafkaCluster.start(t);
  const { name: topic } = await (await cluster.connect(cluster.live[0])).createTopic({
    numPartitions: PARTITIONS.length,
  });
  const brokers = () => cluster.live.map(({ endpoints }) => endpoints.kafka);
  const kafka = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING, retry: RETRY });
  const producer = kafka.producer({
    transactionalId: 'writer',
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    retry: RETRY,
  });
  const consumer = kafka.consumer({ groupId: 'readers', maxWaitTimeInMs: 50, heartbeatInterval: 50, retry: RETRY });
  clients.push(producer, consumer);
  await Promise.all(clients.map((client) => client.connect()));
  await consumer.subscribe({ topic, fromBeginning: true });
  // A consumer may be sent a record again after a failed commit, so records are told apart by offset.
  const read = PARTITIONS.map(() => new Map());
  await consumer.run({
    eachMessage: async ({ partition, message }) => void read[partition].set(message.offset, String(message.value)),
  });

  const replace = (key, departure) => async () => {
    await cluster.depart(cluster.ownerOf(key), departure);
    await cluster.add();
  };
  const faults = [
    replace('writer', DEPARTURES['a stop']),
    replace('readers', DEPARTURES['a crash']),
    replace('writer', DEPARTURES['a crash']),
    replace('readers', DEPARTURES['a stop']),
    ...[true, false].map((isStored) => () => {
      for (const member of cluster.live) failNextAppend(member, isStored);
    }),
  ];
  const committed = [];
  for (const [round, fault] of faults.entries()) {
    for (const ending of ['abort', 'commit']) {
      const values = ['before', 'after'].map((moment) => `${round} ${ending} ${moment}`);
      const send = (transaction, value) =>
        transaction.send({ topic, messages: PARTITIONS.map((partition) => ({ partition, value })) });
      const transaction = await producer.transaction();
      await send(transaction, values[0]);
      if ((round % 2 === 0) === (ending === 'commit')) await fault();
      await send(transaction, values[1]);
      await transaction[ending]();
      if (ending === 'commit') committed.push(...values);
    }
  }
  const valuesRead = () => read.map((records) => [...records.values()]);
  await eventually(() => valuesRead().every((values) => values.includes(committed.at(-1))), 'the last records');
  t.strictSame(
    valuesRead(),
    PARTITIONS.map(() => committed),
  );
});
