import kafkajs from 'kafkajs';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { documentedDifference } from '../support/target.ts';
import { useKafka } from './test-support/fixture.ts';
import { only } from './test-support/wire.ts';

const { BROKER, TOPIC } = kafkajs.ConfigResourceTypes;
const kafka = await useKafka(t);

async function configOf(admin: kafkajs.Admin, type: kafkajs.ConfigResourceTypes, name: string, configName: string) {
  const resources = [{ type, name, configNames: [configName] }];
  return only(only((await admin.describeConfigs({ resources, includeSynonyms: true })).resources).configEntries);
}

t.test('a config is a default until it is altered', async (t) => {
  const [topic, admin] = [await kafka.topic(t), await kafka.admin(t)];
  const policy = () => configOf(admin, TOPIC, topic, 'cleanup.policy');
  t.has(await policy(), { configValue: 'delete', isDefault: true, readOnly: false });
  const alter = (value: string, validateOnly = false) =>
    admin.alterConfigs({
      validateOnly,
      resources: [{ type: TOPIC, name: topic, configEntries: [{ name: 'cleanup.policy', value }] }],
    });
  await t.rejects(alter('shred'), { type: 'INVALID_CONFIG' });
  await alter('compact', true);
  t.has(await policy(), { isDefault: true });
  await alter('compact');
  await eventually(async () => !(await policy()).isDefault, 'the new policy');
  t.strictSame((await policy()).configSynonyms, [
    { configName: 'cleanup.policy', configValue: 'compact', configSource: kafkajs.ConfigSource.TOPIC_CONFIG },
    { configName: 'log.cleanup.policy', configValue: 'delete', configSource: kafkajs.ConfigSource.DEFAULT_CONFIG },
  ]);
});

t.test('each broker describes its configs', async (t) => {
  const admin = await kafka.admin(t);
  const nodeIds = (await admin.describeCluster()).brokers.map(({ nodeId }) => String(nodeId));
  t.equal(nodeIds.length, kafka.endpoints.length);
  const readOnly = documentedDifference({ headrace: true, reference: false });
  for (const nodeId of nodeIds) {
    t.has(await configOf(admin, BROKER, nodeId, 'node.id'), { configValue: nodeId });
    t.has(await configOf(admin, BROKER, nodeId, 'message.max.bytes'), { configValue: '1048588', readOnly });
  }
});

t.test('added partitions take records, and a topic cannot shrink', async (t) => {
  const [topic, admin] = [await kafka.topic(t), await kafka.admin(t)];
  await admin.createPartitions({ topicPartitions: [{ topic, count: 3 }] });
  await kafka.untilServed(topic, 3);
  await (await kafka.producer(t)).send({ topic, messages: [{ value: 'new', partition: 2 }] });
  t.strictSame(await (await kafka.consume(t, [topic])).received(1), ['new']);
  await t.rejects(admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] }), { type: 'INVALID_PARTITIONS' });
});

t.test('a consumer starts after the deleted records', async (t) => {
  const [topic, admin] = [await kafka.topic(t), await kafka.admin(t)];
  await (await kafka.producer(t)).send({ topic, messages: ['a', 'b', 'c'].map((value) => ({ value })) });
  t.has(only(await admin.fetchTopicOffsets(topic)), { low: '0', high: '3' });
  await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '2' }] });
  t.has(only(await admin.fetchTopicOffsets(topic)), { low: '2', high: '3' });
  t.strictSame(await (await kafka.consume(t, [topic])).received(1), ['c']);
});

t.test('no reassignment is under way', async (t) => {
  const admin = await kafka.admin(t);
  t.strictSame(await admin.listPartitionReassignments({}), { topics: [] });
});
