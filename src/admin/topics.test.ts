import t from 'tap';
import { MAX_SIZED_PARTITIONS } from './limits.ts';
import {
  connected,
  KAFKA,
  namesOf,
  startAdministered,
  topicTarget,
  valued,
  valuesOf,
} from './test-support/admin-broker.ts';

const broker = await startAdministered(t);
const { admin } = broker;

t.test('a topic is created, configured, grown, purged and deleted, as a Kafka client sees', async (t) => {
  const kafka = await connected(t, broker.kafka().admin());
  const id = { name: 'orders' };
  const resources = (configEntries) => [{ type: 2, name: 'orders', configEntries }];
  await admin.createTopic({ ...id, partitionCount: 2, config: { 'retention.ms': 60_000 } });
  await t.rejects(admin.createTopic(id), { status: 409, code: 'exists' });
  await kafka.alterConfigs({
    resources: resources([
      { name: 'min.insync.replicas', value: '2' },
      { name: 'retention.ms', value: '70000' },
    ]),
  });
  await admin.updateTopic(id, { partitionCount: 3, config: { 'min.insync.replicas': null, 'segment.ms': '5000' } });
  const [{ configEntries }] = (await kafka.describeConfigs({ resources: resources(), includeSynonyms: false }))
    .resources;
  const own = configEntries.filter(({ configSource }) => configSource === 1);
  t.strictSame(
    own.map((each) => [each.configName, each.configValue]),
    [
      ['retention.ms', '70000'],
      ['segment.ms', '5000'],
    ],
  );
  t.equal((await admin.updateTopic(id, { partitionCount: 3 })).partitionCount, 3, 'it can be repeated');

  await admin.publish(
    topicTarget('orders'),
    [0, 0, 0, 2].map((partition) => ({ partition, value: 'x' })),
  );
  t.strictSame(await admin.purgeTopic(id, { partition: 0, before: 2 }), { purged: 2 });
  t.hasStrict(await admin.topic(id), {
    messages: 2,
    partitions: [{ startOffset: 2, endOffset: 3 }, { bytes: 0 }, { endOffset: 1 }],
  });
  t.strictSame(await admin.purgeTopic(id), { purged: 2 });
  t.strictSame((await kafka.fetchTopicOffsets('orders')).map(({ low }) => low).sort(), ['0', '1', '3']);
  await admin.deleteTopic(id);
  t.strictSame(await kafka.listTopics(), []);
  await t.rejects(admin.topic(id), { status: 404, code: 'not_found' });
});

t.test('what is wrong with a topic is named, and nothing changes', async (t) => {
  const id = { name: 'kept' };
  await admin.createTopic({ ...id, partitionCount: 2 });
  const refusals = [
    [() => admin.createTopic({ name: 'a b' }), /Topic name is invalid/],
    [() => admin.createTopic({ name: 'a', namespace: 'shop' }), /^namespace: must be TENANT\/NAME/],
    [() => admin.updateTopic(id, { config: { 'retention.sm': 1 } }), /the nearest is "retention.ms"/],
    [() => admin.updateTopic(id, { config: { 'retention.ms': 'soon' }, partitionCount: 3 }), /Invalid value soon/],
    [() => admin.updateTopic(id, { config: { 'retention.ms': '9223372036854775808' } }), /64 bits/],
    [() => admin.updateTopic(id, { partitionCount: 1 }), /already has 2/],
    [() => admin.updateTopic(id, {}), /give partitionCount/],
    [() => admin.topicMessages(id, { newest: true, text: 'x' }), /cannot be combined with text/],
  ];
  for (const [attempt, reason] of refusals) await t.rejects(attempt(), { status: 400, code: 'invalid', reason });
  const { partitionCount, config } = await admin.topic(id);
  t.strictSame([partitionCount, config], [2, {}]);
});

t.test('topics are searched, sorted and paged, and measured up to a limit', async (t) => {
  const made = { 'Page-b': 1, 'page-a': 2, 'page-c': 1, 'page-wide': MAX_SIZED_PARTITIONS + 1 };
  for (const [name, partitionCount] of Object.entries(made)) await admin.createTopic({ name, partitionCount });
  await admin.createTopic({ name: 'page-a', namespace: 'shop/eu' });
  await admin.publish(topicTarget('page-a'), valued('x', 'y'));
  const query = { search: 'PAGE-', namespace: KAFKA, sort: 'partitionCount', order: 'desc' };
  const pages = [await admin.topics({ ...query, limit: 2 }), await admin.topics({ ...query, offset: 2 })];
  t.strictSame(pages.map(namesOf), [
    ['page-wide', 'page-a'],
    ['Page-b', 'page-c'],
  ]);
  t.hasStrict(pages[0], { total: 4, items: [{ messages: null }, { messages: 2 }] });
  t.hasStrict((await admin.topics({ search: 'page-a' })).items, [
    { messages: 2 },
    { namespace: 'shop/eu', messages: 0 },
  ]);
  t.equal((await admin.topics({ search: 'page-a', sizes: false })).items[0].messages, null);
});

t.test('messages are searched, and their bytes come back exactly', async (t) => {
  const id = { name: 'bytes' };
  await admin.createTopic(id);
  const binary = { encoding: 'base64', data: '/wAB' };
  await admin.publish(topicTarget('bytes'), [
    { key: 'k', value: '<b>é€</b>\n', headers: [{ name: 'h', value: null }], timestampMs: Date.now() - 5000 },
    { key: binary, value: '\u001b[2J' },
    { key: '', value: null },
  ]);
  const { messages } = await admin.topicMessages(id);
  t.hasStrict(messages, [
    { key: { data: 'k' }, value: { encoding: 'utf8', data: '<b>é€</b>\n' }, headers: [{ name: 'h', value: null }] },
    { key: binary, value: { encoding: 'base64', data: 'G1sySg==' } },
    { key: { encoding: 'utf8', data: '' }, value: null, isCut: false },
  ]);
  const offsets = async (query) => (await admin.topicMessages(id, query)).messages.map(({ offset }) => offset);
  t.strictSame(await offsets({ text: '€' }), [0]);
  t.strictSame(await offsets({ key: '' }), [2]);
  t.strictSame(await offsets({ keyBase64: binary.data }), [1]);
  t.strictSame(await offsets({ timeMs: messages[0].timestampMs + 1 }), [1, 2]);
  t.strictSame(await offsets({ after: (await admin.topicMessages(id, { limit: 2 })).next }), [2]);
  const [cut] = (await admin.topicMessages(id, { maxValueBytes: 7 })).messages;
  t.hasStrict(
    cut,
    { value: { encoding: 'utf8', data: '<b>é' }, isCut: true, valueBytes: 13 },
    'text cut inside a character',
  );
});

t.test('the newest messages are found however they are spread, and behind aborted ones', async (t) => {
  const id = { name: 'newest' };
  await admin.createTopic({ ...id, partitionCount: 4 });
  t.strictSame(valuesOf(await admin.topicMessages(id, { newest: true })), []);
  const startMs = Date.now() - 1000;
  const sent = Array.from({ length: 60 }, (_, index) => {
    return { value: `${index}`, partition: index < 20 || index === 55 ? index % 2 : 2, timestampMs: startMs + index };
  });
  await admin.publish(topicTarget('newest'), sent);
  const producer = await connected(t, broker.kafka().producer({ transactionalId: 't', idempotent: true }));
  const transaction = await producer.transaction();
  await transaction.send({ topic: 'newest', messages: Array(30).fill({ partition: 2, value: 'aborted' }) });
  await transaction.abort();
  const expected = sent.map(({ value }) => value).reverse();
  for (const limit of [1, 7, 45, 100]) {
    t.strictSame(valuesOf(await admin.topicMessages(id, { newest: true, limit })), expected.slice(0, limit));
  }
  t.strictSame(valuesOf(await admin.topicMessages(id, { newest: true, partition: 1, limit: 2 })), ['55', '19']);
});
