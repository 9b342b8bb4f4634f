import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { batchesIn, batchOf, valuesIn } from '../../../protocols/kafka/test-support/kafka-fixture.ts';
import { codecOf } from '../../../storage/records/batch.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { compressed, ENCODINGS, plainRecord } from '../../../storage/records/test-support/batches.ts';
import { copyRig, numbered } from './test-support/copy-rig.ts';

const text = (value) => Buffer.from(value);

/** kafkajs would merge headers of one name, and knows one codec. */
async function stored(side, name) {
  const session = await side.session();
  const batches = batchesIn((await session.fetch({ name }, { partitionMaxBytes: 2 ** 24 })).records);
  const records = (await Promise.all(batches.map((batch) => readAnyRecords(batch)))).flat();
  return { codecs: batches.map(codecOf), records: records.map(plainRecord) };
}

t.test('keys, values, headers, timestamps and the codec stay as they are', async (t) => {
  const { source, target, copy } = await copyRig(t);
  const headers = [
    { name: 'b', value: text('1') },
    { name: 'a', value: null },
    { name: 'b', value: text('') },
    { name: '', value: Buffer.from([0xff, 0]) },
    { name: '__proto__', value: text('é') },
  ];
  const records = [
    { timestampMs: 1_700_000_000_123, key: null, value: null, headers },
    { timestampMs: 5, key: text(''), value: text(''), headers: [] },
    { timestampMs: -1, key: Buffer.from([0, 0xfe]), value: Buffer.alloc(70_000, 7), headers },
  ];
  const session = await source.session();
  const encodings = [{ codec: 0 }, ...ENCODINGS];
  for (const [at, encoding] of encodings.entries()) {
    const topic = await session.createTopic({}, `topic-${at}`);
    const batch = buildBatch(records);
    for (const _ of [1, 2]) await session.produce(topic, encoding.compress ? compressed(batch, encoding) : batch);
  }
  t.match(await copy(), { isComplete: true, topics: [{ records: 6, hasSameOffsets: true }] });
  for (const [at, { codec }] of encodings.entries()) {
    t.strictSame(await stored(target, `topic-${at}`), { codecs: [codec], records: [...records, ...records] });
  }
});

t.test('a LogAppendTime topic keeps the times of the source, and stamps new records again', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await source.create('stamped', { 'message.timestamp.type': 'LogAppendTime' });
  for (const value of ['first', 'second']) {
    await source.send('stamped', [{ value, timestamp: '5' }]);
    const { records } = await stored(source, 'stamped');
    await eventually(() => Date.now() > records.at(-1).timestampMs, 'the next millisecond');
    t.ok((await copy()).isComplete);
    t.strictSame((await stored(target, 'stamped')).records, records);
    t.same(await target.configs('stamped'), { 'message.timestamp.type': 'LogAppendTime' });
  }
});

t.test('records from before a config was tightened are copied, and the config is put back', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await source.create('old', { 'message.timestamp.after.max.ms': String(2n ** 63n - 1n) });
  const session = await source.session();
  await session.produce({ name: 'old' }, batchOf({ value: 'x'.repeat(5000), timestampMs: Date.now() + 1e10 }));
  await session.produce({ name: 'old' }, batchOf({ value: 'microseconds', timestampMs: 1.7e15 }));
  await session.produce({ name: 'old' }, batchOf({ value: 'nanoseconds', timestampMs: 2 ** 60 }));
  const tight = { 'cleanup.policy': 'compact', 'max.message.bytes': '1000' };
  await source.configure('old', tight);
  t.match(await copy(), { isComplete: true, notCopied: [{ kind: 'timestamps', name: 'old' }] });
  t.strictSame((await stored(target, 'old')).records, (await stored(source, 'old')).records);
  t.same(await target.configs('old'), tight);
});

t.test('later runs bring new records, partitions, topics and configs', async (t) => {
  const { source, target, copy } = await copyRig(t, { source: { retention: -1 } });
  await source.create('orders', { 'min.insync.replicas': '2', 'segment.ms': '5000' }, 2);
  await source.send('orders', numbered(0, 3), { partition: 1 });
  t.match(await copy(), { notCopied: [{ kind: 'config', name: 'orders: min.insync.replicas', reason: /no effect/ }] });
  const expected = { 'min.insync.replicas': '2', 'retention.ms': '-1', 'segment.ms': '5000' };
  t.same(await target.configs('orders'), expected, "the source's own default is kept too");

  await source.admin.createPartitions({ topicPartitions: [{ topic: 'orders', count: 3 }] });
  await source.configure('orders', { 'retention.bytes': '1000000' });
  await source.create('later');
  const through = await source.newProducer();
  for (const partition of [1, 2]) await source.send('orders', numbered(3, 5), { partition, through });
  t.match((await copy()).topics, [{ name: 'later' }, { name: 'orders', records: 7, recordsThisRun: 4 }]);
  t.same(await target.valuesOf('orders'), [[], numbered(0, 5), numbered(3, 5)]);
  t.same(await target.configs('orders'), { 'retention.bytes': '1000000', 'retention.ms': '-1' });
});

t.test('configs that Headrace refuses, and what the source will not list, are reported', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await source.create('tiered', { 'segment.ms': '5000' });
  const around = async (api, request, send) => {
    if (api === 'DescribeAcls') return { errorCode: 31, resources: [] };
    const response = await send();
    if (api !== 'DescribeConfigs' || request.resources[0].resourceName !== 'tiered') return response;
    const foreign = { 'remote.storage.enable': 'true', 'message.format.version': '2.8', 'vendor.key': null };
    for (const [name, value] of Object.entries(foreign)) {
      response.results[0].configs.push({ name, value, configSource: 1 });
    }
    return response;
  };
  t.same(
    (await copy({ around })).notCopied.map(({ name, reason }) => `${name}: ${reason}`),
    [
      'tiered: remote.storage.enable: Headrace does not accept true',
      'tiered: message.format.version: Headrace does not accept 2.8',
      'tiered: vendor.key: the source does not show its value',
      'any: could not list them: CLUSTER_AUTHORIZATION_FAILED',
    ],
  );
  t.same(await target.configs('tiered'), { 'segment.ms': '5000' });
});

t.test('more partitions than one round holds, and more records than one batch', async (t) => {
  const { source, target, copy } = await copyRig(t);
  await source.create('wide', {}, 600);
  const values = numbered(0, 600);
  await source.send(
    'wide',
    values.map((value, partition) => ({ value, partition })),
  );
  await source.create('long');
  await (await source.session()).produce({ name: 'long' }, batchOf(...numbered(0, 25_000)));
  t.ok((await copy()).isComplete);
  const wide = await (await target.session()).fetchAll({ name: 'wide' }, Array(600).fill({}));
  t.equal((await Promise.all(wide.map(valuesIn))).join(), values.join());
  const { codecs, records } = await stored(target, 'long');
  t.same([codecs.length, records.map(({ value }) => value).join()], [2, numbered(0, 25_000).join()]);
});

t.test('a batch that is damaged, or older than Kafka 0.11, fails its topic alone', async (t) => {
  for (const [position, detail] of [
    [16, /message format v1/],
    [65, /fails its checksum/],
  ]) {
    const { source, target, copy } = await copyRig(t);
    for (const name of ['bad', 'good']) {
      await source.create(name);
      await source.send(name, ['value']);
    }
    const around = async (api, request, send) => {
      const response = await send();
      const at = api === 'Fetch' ? request.topics.findIndex(({ topic }) => topic === 'bad') : -1;
      if (at >= 0) response.responses[at].partitions[0].records[position] ^= 3;
      return response;
    };
    const topics = [{ status: 'failed', detail, records: 0 }, { status: 'copied' }];
    t.match(await copy({ around }), { isComplete: false, topics });
    t.same(await target.valuesOf('good'), [['value']]);
  }
});
