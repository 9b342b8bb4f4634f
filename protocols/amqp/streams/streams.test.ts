import kafkajs from 'kafkajs';
import t, { type Test } from 'tap';
import { ManagementClient } from '../../../compat-tests/amqp/test-support/management-client.ts';
import { consume, fill } from '../../../compat-tests/amqp/test-support/messages.ts';
import { refusal } from '../../../compat-tests/amqp/test-support/refusals.ts';
import { startBroker } from '../../../src/index.ts';
import type { BrokerView } from '../../handler.ts';
import { connect, until } from '../test-support/harness.ts';
import { QueueRig } from '../test-support/queue-rig.ts';
import { NO_POLICY } from '../topology/applied-policy.ts';
import { TopologyStore } from '../topology/topology-store.ts';
import { textField } from '../wire/field-value.ts';
import { retentionConfig } from './retention.ts';
import { STREAM_NAMESPACE } from './stream-queue.ts';

const KILOBYTE = 'x'.repeat(1000);

/** A broker with the stream `events`, and a plug-in through which the test looks behind it. */
async function start(t: Test, queueArguments = {}) {
  let view: BrokerView;
  const handler = {
    name: 'observer',
    endpoint: (authority: string) => authority,
    async start(given: BrokerView) {
      view = given;
      return { accept: ({ socket }) => socket.destroy(), stop: async () => {} };
    },
  };
  const options = { dataDir: t.testdir(), retentionCheckInterval: 10, protocols: [{ handler }] };
  const boot = () => startBroker({ ...options, durability: 'os', logLevel: 'error' });
  let broker = await boot();
  t.teardown(() => broker.stop());
  const open = async () => {
    const client = await connect(broker.endpoints.amqp);
    await client.channel.prefetch(100);
    return client;
  };
  const { channel } = await open();
  await channel.assertQueue('events', { arguments: { 'x-queue-type': 'stream', ...queueArguments } });
  const topics = () => view.topics.list(STREAM_NAMESPACE);
  return {
    channel,
    open,
    topics,
    endpoints: () => broker.endpoints,
    log: () => view.topics.log(topics()[0], 0),
    setPolicy: (definition: object) =>
      new ManagementClient(broker.endpoints.http).put('/policies/%2F/limits', { pattern: '^events$', definition }),
    async restart() {
      await broker.stop();
      broker = await boot();
    },
    async firstOffset() {
      const inbox = await consume((await open()).channel, 'events', { arguments: { 'x-stream-offset': 'first' } });
      return (await inbox.at(0)).properties.headers?.['x-stream-offset'];
    },
  };
}

async function fillSegments(channel, count: number) {
  for (let index = 0; index < count; index++) await fill(channel, 'events', [KILOBYTE]);
}

t.test('a stream survives a restart with its transient messages, and is gone once deleted', async (t) => {
  const { channel, open, restart, topics } = await start(t);
  channel.sendToQueue('events', Buffer.from('before'));
  await channel.waitForConfirms();
  await restart();
  const after = (await open()).channel;
  await fill(after, 'events', ['after']);
  const inbox = await consume(after, 'events', { arguments: { 'x-stream-offset': 0 } });
  t.same(await inbox.received(2), ['before', 'after']);
  t.equal(topics().length, 1);

  await restart();
  await (await open()).channel.deleteQueue('events');
  await restart();
  t.same(topics(), []);
  await t.rejects((await open()).channel.checkQueue('events'), { code: 404 });
});

t.test('the size limit drops whole segments, and a slow consumer goes on from what is left', async (t) => {
  const { channel, log } = await start(t, { 'x-max-length-bytes': 3000, 'x-stream-max-segment-size-bytes': 1024 });
  await channel.prefetch(1);
  const inbox = await consume(channel, 'events');
  await fillSegments(channel, 1);
  const first = await inbox.at(0);
  await fillSegments(channel, 9);
  await until(async () => (await log()).startOffset === 7);
  channel.ack(first);
  t.equal((await inbox.at(1)).properties.headers?.['x-stream-offset'], 7);
  t.equal((await channel.checkQueue('events')).messageCount, 3);
});

t.test('old messages go from a stream that nobody has opened since a restart', async (t) => {
  const { channel, restart, log } = await start(t, { 'x-max-age': '1s' });
  await fill(channel, 'events', ['old']);
  await restart();
  await until(async () => (await log()).startOffset === 1);
  t.equal((await log()).sizeBytes, 0);
});

t.test('a policy overrules the arguments at once, whether or not the stream is open', async (t) => {
  const stream = await start(t, { 'x-max-length-bytes': 100_000, 'x-stream-max-segment-size-bytes': 1024 });
  await fillSegments(stream.channel, 10);
  await stream.setPolicy({ 'max-length-bytes': 5000 });
  await until(async () => (await stream.log()).startOffset === 5);
  await stream.restart();
  await stream.setPolicy({ 'max-length-bytes': 2000 });
  await until(async () => (await stream.log()).startOffset === 8);
  t.equal(await stream.firstOffset(), 8);
});

t.test('a policy sets the size of segments', async (t) => {
  const stream = await start(t, { 'x-max-length-bytes': 3000 });
  await stream.setPolicy({ 'stream-max-segment-size-bytes': 1024 });
  await fillSegments(stream.channel, 10);
  await until(async () => (await stream.log()).startOffset === 7);
  t.equal(await stream.firstOffset(), 7);
});

t.test('Kafka clients do not see a stream', async (t) => {
  const { channel, endpoints, topics } = await start(t);
  await fill(channel, 'events', ['private']);
  const admin = new kafkajs.Kafka({ brokers: [endpoints().kafka], logLevel: kafkajs.logLevel.NOTHING }).admin();
  await admin.connect();
  const listed = await admin.listTopics().finally(() => admin.disconnect());
  t.same([listed, topics().length], [[], 1]);
});

t.test('consumer arguments that make RabbitMQ fail are refused on the channel', async (t) => {
  const { connection } = await (await start(t)).open();
  const offsets = ['bogus', 1.5, true].map((offset) => ({ 'x-stream-offset': offset }));
  for (const given of [...offsets, { 'x-stream-filter': [] }, { 'x-stream-filter': [5] }]) {
    const answer = await refusal(connection, async (channel) => {
      await channel.prefetch(1);
      await consume(channel, 'events', { arguments: given });
    });
    t.match(answer, `406 basic.consume: PRECONDITION_FAILED - invalid arg '${Object.keys(given)}'`);
  }
});

t.test('a stream keeps everything by default, and extreme limits stay within what a topic accepts', async (t) => {
  const configOf = (given) => Object.fromEntries(retentionConfig(new Map(Object.entries(given)), NO_POLICY));
  const long = (value: bigint) => ({ type: 'l', value });
  t.has(configOf({}), { 'retention.ms': '-1', 'retention.bytes': '-1', 'segment.bytes': '268435456' });
  t.has(configOf({ 'x-max-age': textField('2M') }), { 'retention.ms': '5184000000' });
  t.has(configOf({ 'x-max-age': textField(`${'9'.repeat(400)}Y`) }), { 'retention.ms': '9007199254740991' });
  t.has(configOf({ 'x-max-length-bytes': long(8_000_000n) }), { 'segment.bytes': '1000000' });
  t.has(configOf({ 'x-max-length-bytes': long(0n), 'x-stream-max-segment-size-bytes': long(3_000_000_000n) }), {
    'retention.bytes': '1',
    'segment.bytes': '2147483647',
  });
});

t.test('a start applies a policy that was stored just before a crash', async (t) => {
  const rig = await new QueueRig().start();
  await (await rig.declare('events', { 'x-queue-type': 'stream' })).open();
  const policy = { name: 'age', pattern: '', applyTo: 'streams', priority: 0, definition: { 'max-age': '5s' } };
  await new TopologyStore(rig.store.metadata, '/').putPolicy('policies', policy);
  await rig.cutPower();
  await rig.settle();
  t.equal(rig.topics.all()[0].settings.retentionMs, 5000);
});

t.test('a filter size is accepted with a warning, since filters are exact', async (t) => {
  const rig = await new QueueRig().start();
  const warnings = t.capture(rig.store.logger, 'warn');
  await rig.declare('events', { 'x-queue-type': 'stream', 'x-stream-filter-size-bytes': 32 });
  t.match(warnings(), [{ args: [{ feature: 'x-stream-filter-size-bytes' }, /has no effect/] }]);
});
