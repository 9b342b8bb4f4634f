import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { startBroker } from '../../src/index.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { ViewSpy } from '../../src/test-support/view-spy.ts';
import { partitionKey } from '../ownership.ts';
import { DEFAULT_NAMESPACE } from '../topics/topics.ts';
import { OperationError } from './operation-error.ts';
import { EVERYTHING } from './test-support/operations-rig.ts';

const message = (key, value = 'v', more = {}) => ({
  key: key === null ? null : Buffer.from(key),
  value: Buffer.from(value),
  headers: [],
  ...more,
});

async function publish(view, name, messages, caller = 'broker') {
  return (await view.operations.targets.get('topic')).publish(caller, DEFAULT_NAMESPACE, name, messages);
}

async function start(t, options = {}) {
  const spy = new ViewSpy();
  const broker = await startBroker({ profile: 'test', logLevel: 'silent', ...options, protocols: [{ handler: spy }] });
  t.teardown(() => broker.stop());
  const create = (name, config = {}, partitionCount = 1) =>
    spy.view.topics.create({ name, partitionCount, config: new Map(Object.entries(config)) });
  return { ...broker, view: spy.view, create };
}

const kafkaAt = ({ kafka }) => new Kafka({ brokers: [kafka], logLevel: logLevel.NOTHING });

t.test('published messages reach kafkajs, in the partitions that it would have chosen', async (t) => {
  const { view, create, endpoints } = await start(t);
  await create('orders', { 'max.message.bytes': '300', 'compression.type': 'gzip' }, 5);
  const keys = Array.from({ length: 100 }, (_, index) => `key ${index % 20}`);
  const headers = [{ name: 'trace', value: Buffer.from('abc') }];
  const published = await publish(
    view,
    'orders',
    keys.map((key, index) => message(key, `${index}`, { headers })),
  );

  const partitionMetadata = [0, 1, 2, 3, 4].map((partitionId) => ({ partitionId, leader: 1 }));
  const choose = Partitioners.DefaultPartitioner();
  t.same(
    published.map(({ partition }) => partition),
    keys.map((key) => choose({ topic: 'orders', partitionMetadata, message: { key } })),
  );
  const consumer = kafkaAt(endpoints).consumer({ groupId: 'group', maxWaitTimeInMs: 20 });
  const seen = [];
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message: { value, offset, headers } }) => {
      seen[Number(value)] = { isStored: `${headers.trace}` === 'abc', partition, offset: Number(offset) };
    },
  });
  await eventually(() => Object.keys(seen).length === keys.length, 'every message');
  await consumer.disconnect();
  t.same(seen, published);
});

t.test('a publish that is refused stores nothing', async (t) => {
  const { view, create } = await start(t);
  const topic = await create('strict', { 'cleanup.policy': 'compact', 'max.message.bytes': '200' }, 2);
  const refused = (bad, expected) => t.rejects(publish(view, 'strict', [message('good'), bad]), expected);
  await refused(message(null), { code: 'invalid', message: /compacted/ });
  await refused(message('k', 'x'.repeat(200)), { code: 'invalid', message: /max.message.bytes of strict is 200/ });
  await refused(message('k', 'v', { partition: 2 }), { code: 'not_found' });
  await refused(message('k', 'v', { timestampMs: 1.5 }), { code: 'invalid' });
  await refused(message('k', 'v', { timestampMs: Date.now() + 7_200_000 }), { code: 'invalid' });
  await refused(message('k', 'v', { attributes: { priority: 1 } }), { code: 'invalid' });
  await t.rejects(publish(view, 'missing', [message('k')]), { code: 'not_found' });
  for (const name of ['strict', 'missing']) {
    await t.rejects(publish(view, name, [message('k')], { name: 'stranger' }), { code: 'forbidden' });
  }
  const topics = await view.operations.topics();
  t.match(await topics.partitions([topic]), [{ endOffset: 0 }, { endOffset: 0 }]);
  await t.rejects(topics.purge(topic), { code: 'invalid', message: /compact without delete/ });
});

t.test('the backlog limit and the disk alarm refuse a publish', async (t) => {
  const { view, create } = await start(t, { backlogLimit: '1MiB', inMemoryLimit: '4MiB' });
  await view.subscriptions.open(await create('held'), 0, { owner: 'spy', name: 'slow' }, 'earliest');
  await create('free');
  const large = [message('k', 'x'.repeat(100_000))];
  const untilRefused = async (name) => {
    for (let left = 100; left > 0; left--) await publish(view, name, large);
  };
  await t.rejects(untilRefused('held'), { code: 'unavailable', message: /backlog limit/ });
  await t.rejects(untilRefused('free'), { code: 'unavailable', message: /low on disk/ });
});

t.test('in a cluster', async (t) => {
  const cluster = await InProcessCluster.start(2);
  t.teardown(() => cluster.stop());
  const topic = await cluster.members[0].view.topics.create({ name: 'spread', partitionCount: 24 });
  const owner = cluster.ownerOf(partitionKey(topic.id, 3));
  const other = cluster.otherThanOwnerOf(partitionKey(topic.id, 3));
  const topics = await other.view.operations.topics();

  await t.test("another broker's partition is written, measured, browsed and purged", async (t) => {
    const inThird = (value) => message(null, value, { partition: 3 });
    t.match(await publish(other.view, 'spread', ['a', 'b', 'c'].map(inThird)), [{ offset: 0 }, {}, { offset: 2 }]);
    await publish(other.view, 'spread', [message(null, 'd', { partition: 20 })]);
    const readings = [20, 3, 4].map((partition) => ({ topic, partition, offset: 0, acknowledged: [[1, 2]] }));
    t.match(await topics.lags(readings), [{ messages: 1 }, { messages: 2, acknowledgedAhead: 1 }, { messages: 0 }]);
    const first = await topics.browse(readings, { ...EVERYTHING, limit: 1 });
    const rest = await topics.browse(readings, { ...EVERYTHING, after: first.next });
    t.equal([...first.messages, ...rest.messages].map(({ value }) => value).join(), 'a,c,d');
    t.match(await topics.plan(readings[1], 'latest'), { to: 3, skipped: 2 });
    t.same(await topics.purge(topic, { partition: 3, before: 2 }), [{ partition: 3, startOffset: 2, deleted: 2 }]);
    const all = await topics.partitions([topic]);
    t.match(all[3], { partition: 3, startOffset: 2, endOffset: 3, owner: owner.id });
    t.same(
      await topics.partitions([topic], { localOnly: true }),
      all.filter((each) => each.owner === other.id),
    );
    t.equal(
      (await topics.purge(topic)).reduce((sum, { deleted }) => sum + deleted, 0),
      2,
    );
  });

  await t.test('a call loads its service, and keeps its refusal and its anonymous caller', async (t) => {
    for (const { view, id } of cluster.members) {
      view.operations.services.register('spy.who', async () => ({
        judge: async (caller) => ({
          id,
          isAnonymous: caller === (await view.access.authenticate({ isLoopback: true })),
        }),
        refuse: () => Promise.reject(new OperationError('busy', 'not now')),
      }));
    }
    const remote = other.view.operations.services.remote('spy.who');
    const bundle = other.view.ownership.bundleOf(partitionKey(topic.id, 3));
    const anonymous = await other.view.access.authenticate({ isLoopback: true });
    t.same(await remote.onOwner(bundle, 'judge', anonymous), { id: owner.id, isAnonymous: true });
    t.match(await remote.onAll('judge', { name: 'guest' }), [{ isAnonymous: false }, { isAnonymous: false }]);
    const refusal = await remote.onOwner(bundle, 'refuse').catch((error) => error);
    t.ok(refusal instanceof OperationError);
    t.match(refusal, { code: 'busy', message: 'not now' });
    await t.rejects(remote.onOwner(bundle, 'ofALaterRelease'), { code: 'unavailable' });
  });

  await t.test("another broker's connection is listed and closed", async (t) => {
    const host = cluster.ownerOf('amqp:/');
    const { connections } = cluster.otherThanOwnerOf('amqp:/').view.operations;
    const client = await amqp.connect(host.endpoints.amqp);
    const closed = new Promise((resolve) => client.on('error', () => {}).on('close', resolve));
    const [listed] = (await connections.list()).filter(({ protocol }) => protocol === 'amqp');
    const address = `127.0.0.1:${client.connection.stream.localPort}`;
    t.match(listed, { broker: host.id, address, user: 'guest', virtualHost: '/' });
    t.ok(listed.bytesIn > 0 && listed.bytesOut > 0);
    t.same(await connections.list({ localOnly: true }), []);
    await connections.close(listed.id, 'a test');
    await closed;
    for (const id of [listed.id, '99.amqp.1', 'nonsense']) {
      await t.rejects(connections.close(id, 'again'), { code: 'not_found' });
    }
  });

  await t.test('a deleted topic has no lag and no partitions', async (t) => {
    await owner.view.topics.delete(topic);
    t.match(await topics.lags([{ topic, partition: 3, offset: 0 }]), [{ messages: 0 }]);
    t.same(await topics.partitions([topic]), []);
    await t.rejects(topics.browseTopic(topic, EVERYTHING), { code: 'not_found' });
  });
});

t.test('bytes are counted for a listener that lends its buffer too', async (t) => {
  const { view, endpoints } = await start(t);
  const admin = kafkaAt(endpoints).admin();
  await admin.listTopics();
  const [listed] = await view.operations.connections.list();
  await admin.disconnect();
  t.match(listed, { protocol: 'kafka', address: /^127\.0\.0\.1:\d+$/, tls: undefined });
  t.ok(listed.bytesIn > 0 && listed.bytesOut > 0);
  await eventually(async () => (await view.operations.connections.list()).length === 0, 'it to be forgotten');
});
