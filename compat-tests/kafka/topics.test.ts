import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { documentedDifference, uniqueName } from '../support/target.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { addressOf, LATEST, only, values } from './test-support/wire.ts';

const kafka = await useKafka(t);

t.test('the admin client creates, lists, describes and deletes a topic', async (t) => {
  const admin = await kafka.admin(t);
  const topic = kafka.topicName(t);
  t.equal(await admin.createTopics({ topics: [{ topic, numPartitions: 3 }], waitForLeaders: false }), true);
  await kafka.untilServed(topic, 3);
  t.ok((await admin.listTopics()).includes(topic));
  t.equal(await admin.createTopics({ topics: [{ topic }], waitForLeaders: false }), false, 'it exists already');

  const { partitions } = only((await admin.fetchTopicMetadata({ topics: [topic] })).topics);
  t.strictSame(partitions.map(({ partitionId }) => partitionId).sort(), [0, 1, 2]);

  await admin.deleteTopics({ topics: [topic] });
  const wire = await kafka.wire(t);
  const gone = async () => (await wire.describeTopic(topic)).topicErrorCode === Code.UnknownTopicOrPartition;
  await eventually(gone, 'the topic to go');
  t.equal((await wire.produce(topic, ['late'])).errorCode, Code.UnknownTopicOrPartition);
  t.equal((await wire.fetch(topic)).errorCode, Code.UnknownTopicOrPartition);
});

t.test('metadata names every broker, and among them a controller and the leader of each partition', async (t) => {
  const wire = await kafka.wire(t);
  const topic = await kafka.topic(t, 2);
  const { brokers, controllerId, clusterId, topicMetadata } = await wire.call('metadata', { topics: [topic] });
  t.strictSame(brokers.map(addressOf).sort(), kafka.endpoints.toSorted());
  const nodeIds = brokers.map(({ nodeId }) => nodeId);
  t.ok(nodeIds.includes(controllerId));
  t.match(clusterId, /^\S+$/);
  const leaders = only(topicMetadata).partitionMetadata.map(({ leader }) => leader);
  t.equal(leaders.filter((leader) => nodeIds.includes(leader)).length, 2);
  const led = (leader: number) => ({ partitionErrorCode: Code.None, leader, replicas: [leader], isr: [leader] });
  t.hasStrict(only(topicMetadata), { isInternal: false, partitionMetadata: leaders.map(led) });
});

t.test('a created topic takes messages', async (t) => {
  const wire = await kafka.wire(t);
  const topic = kafka.topicName(t);
  t.equal(await wire.createTopic(topic, { numPartitions: 4 }), Code.None);
  // Headrace promises this as soon as the reply arrives. Kafka gets there a little later.
  await documentedDifference({ headrace: async () => {}, reference: () => kafka.untilServed(topic, 4) })();
  t.hasStrict(await wire.produce(topic, ['first'], { partition: 3 }), { errorCode: Code.None, baseOffset: '0' });
});

t.test('-1 asks for the default partition count and replication factor', async (t) => {
  const wire = await kafka.wire(t);
  const topic = kafka.topicName(t);
  t.equal(await wire.createTopic(topic, { numPartitions: -1, replicationFactor: -1 }), Code.None);
  await kafka.untilServed(topic);
  t.equal((await wire.describeTopic(topic)).partitionMetadata.length, 1);
});

t.test('a replica assignment sets the partition count', async (t) => {
  const wire = await kafka.wire(t);
  const topic = kafka.topicName(t);
  const { controllerId } = await wire.call('metadata', { topics: [] });
  const replicaAssignment = [0, 1].map((partition) => ({ partition, replicas: [controllerId] }));
  t.equal(await wire.createTopic(topic, { numPartitions: -1, replicationFactor: -1, replicaAssignment }), Code.None);
  await kafka.untilServed(topic, 2);
  t.equal((await wire.describeTopic(topic)).partitionMetadata.length, 2);
});

t.test('a replication factor above the number of brokers', async (t) => {
  const wire = await kafka.wire(t);
  const expected = documentedDifference<number>({ headrace: Code.None, reference: Code.InvalidReplicationFactor });
  t.equal(await wire.createTopic(kafka.topicName(t), { replicationFactor: kafka.endpoints.length + 2 }), expected);
});

t.test('bad settings are refused and create nothing', async (t) => {
  const wire = await kafka.wire(t);
  const topic = kafka.topicName(t);
  const config = (name: string, value: string) => ({ configEntries: [{ name, value }] });
  t.equal(await wire.createTopic(topic, { numPartitions: 0 }), Code.InvalidPartitions);
  t.equal(await wire.createTopic(topic, { numPartitions: -2 }), Code.InvalidPartitions);
  t.equal(await wire.createTopic(topic, { replicationFactor: 0 }), Code.InvalidReplicationFactor);
  t.equal(await wire.createTopic(topic, config('retention.ms', 'soon')), Code.InvalidConfig);
  t.equal(await wire.createTopic(topic, config('cleanup.policy', 'tidy')), Code.InvalidConfig);
  t.equal(await wire.createTopic(topic, config('no.such.config', '1')), Code.InvalidConfig);
  t.equal(await wire.createTopic(topic), Code.None, 'the name is still free');
  t.equal(await wire.createTopic(topic), Code.TopicAlreadyExists);
});

t.test('bad names are refused', async (t) => {
  const wire = await kafka.wire(t);
  for (const name of ['', '.', '..', 'a b', 'a/b', '../a', 'naïve', 'x'.repeat(250)]) {
    t.equal(await wire.createTopic(name), Code.InvalidTopic, `create "${name.slice(0, 10)}"`);
  }
  t.equal((await wire.describeTopic('a b', true)).topicErrorCode, Code.InvalidTopic, 'auto-creation');
});

t.test('the longest legal name works', async (t) => {
  const wire = await kafka.wire(t);
  const topic = uniqueName('Aa0._').padEnd(249, 'x');
  t.equal(await wire.createTopic(topic), Code.None);
  await kafka.untilServed(topic);
  await wire.produce(topic, ['kept']);
  t.strictSame(values(await wire.fetch(topic)), ['kept']);
  t.equal(await wire.deleteTopic(topic), Code.None);
});

t.test('validateOnly checks and creates nothing', async (t) => {
  const wire = await kafka.wire(t);
  const topic = kafka.topicName(t);
  t.equal(await wire.createTopic(topic, { validateOnly: true, numPartitions: 0 }), Code.InvalidPartitions);
  t.equal(await wire.createTopic(topic, { validateOnly: true }), Code.None);
  t.equal(await wire.createTopic(topic), Code.None);
  t.equal(await wire.createTopic(topic, { validateOnly: true }), Code.TopicAlreadyExists);
});

t.test('each topic of a request gets a result of its own', async (t) => {
  const wire = await kafka.wire(t);
  const [existing, fresh, twice] = [await kafka.topic(t), kafka.topicName(t), kafka.topicName(t)];
  const codes = (reply: { topicErrors: { topic: string; errorCode: number }[] }) =>
    Object.fromEntries(reply.topicErrors.map(({ topic, errorCode }) => [topic, errorCode]));

  const topics = [existing, fresh, twice, twice].map((topic) => ({ topic, numPartitions: 1, replicationFactor: 1 }));
  t.strictSame(codes(await wire.call('createTopics', { topics })), {
    [existing]: Code.TopicAlreadyExists,
    [fresh]: Code.None,
    [twice]: Code.InvalidRequest,
  });
  t.strictSame(codes(await wire.call('deleteTopics', { topics: [existing, twice] })), {
    [existing]: Code.None,
    [twice]: Code.UnknownTopicOrPartition,
  });
});

t.test('of several clients that create one topic at once, one succeeds', async (t) => {
  const topic = kafka.topicName(t);
  const wires = await Promise.all([kafka.wire(t), kafka.wire(t), kafka.wire(t)]);
  const codes = await Promise.all(wires.map((wire) => wire.createTopic(topic)));
  t.strictSame(codes.sort(), [Code.None, Code.TopicAlreadyExists, Code.TopicAlreadyExists]);
});

t.test('a re-created topic starts empty', async (t) => {
  const wire = await kafka.wire(t);
  const topic = await kafka.topic(t);
  await wire.produce(topic, ['old', 'older']);
  t.equal(await wire.deleteTopic(topic), Code.None);
  t.equal(await wire.createTopic(topic, { numPartitions: 2 }), Code.None);
  await eventually(
    async () => (await wire.listOffset(topic, LATEST, { partition: 1 })).offset === '0',
    'the new topic',
  );
  await kafka.untilServed(topic, 2);
  t.equal((await wire.produce(topic, ['new'])).baseOffset, '0');
  t.strictSame(values(await wire.fetch(topic)), ['new']);
});

t.test('a producer creates the topic that it sends to', async (t) => {
  const topic = kafka.topicName(t);
  const producer = await kafka.producer(t);
  await producer.send({ topic, messages: [{ value: 'first' }] });
  const wire = await kafka.wire(t);
  t.equal((await wire.describeTopic(topic)).partitionMetadata.length, 1);
  t.strictSame(values(await wire.fetch(topic)), ['first']);
});

t.test('only a metadata request that allows it creates a topic', async (t) => {
  const wire = await kafka.wire(t);
  const topic = kafka.topicName(t);
  t.equal((await wire.describeTopic(topic, false)).topicErrorCode, Code.UnknownTopicOrPartition);
  t.equal((await wire.produce(topic, ['lost'])).errorCode, Code.UnknownTopicOrPartition);
  t.equal((await wire.fetch(topic)).errorCode, Code.UnknownTopicOrPartition);
  t.equal((await wire.listOffset(topic, LATEST)).errorCode, Code.UnknownTopicOrPartition);
  t.equal(await wire.createTopic(topic), Code.None, 'the name is still free');
});
