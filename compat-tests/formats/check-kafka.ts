import kafkajs from 'kafkajs';
import type { Test } from 'tap';
import { ConsumerClient } from '../../protocols/kafka/groups/test-support/consumer-client.ts';
import { valuesIn } from '../../protocols/kafka/test-support/kafka-fixture.ts';
import { EndTxn } from '../../protocols/kafka/transactions/requests/end-txn.ts';
import { EARLIEST, values } from '../kafka/test-support/wire.ts';
import { eventually } from '../support/eventually.ts';
import { ADMIN, BULK, type FixtureFacts, type Stage, USER } from './stage.ts';

async function offsetOf(admin: kafkajs.Admin, groupId: string) {
  const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: ['orders'] });
  return partitions.find(({ partition }) => partition === 0);
}

export async function checkKafka(t: Test, { kafka, scope, session }: Stage, facts: FixtureFacts): Promise<void> {
  const [wire, admin] = [await kafka.wire(scope), await kafka.admin(scope)];
  for (const [topic, { count, bytes }] of Object.entries(BULK)) {
    const fetched = [await wire.fetch(topic), await wire.fetch(topic, { partition: 1 })];
    const expected = Array.from({ length: count }, (_, index) => String(index).padEnd(bytes, '.'));
    t.ok(fetched.flatMap(values).sort().join() === expected.sort().join(), `the topic ${topic}`);
  }
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: 'orders', configNames: ['retention.ms'] }];
  t.match((await admin.describeConfigs({ resources, includeSynonyms: false })).resources[0].configEntries, [
    { configValue: '2592000000' },
  ]);
  t.equal((await wire.listOffset('trimmed', EARLIEST)).offset, '2');
  // kafkajs reads only gzip.
  t.strictSame(
    (await valuesIn(await session.fetch({ name: 'codecs' }))).sort(),
    [1, 2, 3, 4].map((codec) => `codec-${codec}`),
  );
  const prices = (await wire.fetch('prices')).messages.slice(0, 3);
  t.strictSame(
    prices.map(({ offset, key, value }) => `${offset} ${key} ${value}`),
    ['2 c 1', '3 a 2', '4 b null'],
  );

  t.match(
    await wire.produce('orders', ['order-2'], { ...facts.idempotent, firstSequence: 0 }),
    { errorCode: 0, baseOffset: '2' },
    'a repeat',
  );
  const orders = await wire.fetch('orders');
  t.strictSame(values(orders), ['order-0', 'order-1', 'order-2']);
  t.equal(`${orders.messages[0].key} ${orders.messages[0].headers.trace}`, 'k t');

  t.match((await admin.describeGroups(['classic'])).groups, [{ state: 'Stable', members: { length: 1 } }]);
  t.match(await offsetOf(admin, 'classic'), { offset: '2', metadata: 'note' });
  t.match(await new ConsumerClient(session, 'modern', {}).describe(), { members: [{ memberId: facts.memberId }] });
  t.equal((await offsetOf(admin, 'modern')).offset, '1');

  t.match(await wire.fetch('payments'), { lastStableOffset: '4', highWatermark: '6' });
  t.strictSame(
    [await offsetOf(admin, 'of-aborted'), await offsetOf(admin, 'of-committed')].map(({ offset }) => offset),
    ['-1', '1'],
  );
  t.match(await session.send(EndTxn, 3, { transactionalId: 'open', ...facts.open, committed: true }), { errorCode: 0 });
  await eventually(async () => (await offsetOf(admin, 'of-open')).offset === '3', "the open transaction's offset");
}

async function connect({ endpoints, scope }: Stage, mechanism: string, login: typeof ADMIN) {
  const sasl = { mechanism, ...login } as kafkajs.SASLOptions;
  const client = new kafkajs.Kafka({
    brokers: [endpoints.kafka],
    sasl,
    connectionTimeout: 30_000,
    logLevel: kafkajs.logLevel.NOTHING,
  });
  const admin = client.admin();
  scope.teardown(() => admin.disconnect());
  await admin.connect();
  return { client, admin };
}

export async function checkKafkaLogins(t: Test, stage: Stage): Promise<void> {
  for (const mechanism of ['plain', 'scram-sha-256', 'scram-sha-512']) {
    const { admin } = await connect(stage, mechanism, USER);
    t.strictSame((await admin.listTopics()).sort(), ['events', 'orders'], `${mechanism}: by permission and by ACL`);
  }
}

export async function checkKafkaLater(t: Test, stage: Stage): Promise<void> {
  const { client, admin } = await connect(stage, 'plain', ADMIN);
  const filter = { resourceType: 1, resourcePatternType: 1, operation: 1, permissionType: 1 };
  t.strictSame((await admin.describeAcls(filter)).resources.map(({ resourceName }) => resourceName).sort(), [
    'orders',
    'payments',
  ]);

  const producer = client.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  const consumer = client.consumer({ groupId: 'auditor', maxWaitTimeInMs: 50 });
  stage.scope.teardown(() => Promise.all([producer.disconnect(), consumer.disconnect()]));
  await Promise.all([producer.connect(), consumer.connect()]);
  await producer.send({ topic: 'payments', messages: [{ value: 'end' }] });
  const seen: string[] = [];
  await consumer.subscribe({ topic: 'payments', fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void seen.push(String(message.value)) });
  await eventually(() => seen.includes('end'), 'the abandoned transaction to time out');
  t.strictSame(seen, ['committed', 'open', 'end']);
  t.equal((await offsetOf(admin, 'of-abandoned')).offset, '-1');
}
