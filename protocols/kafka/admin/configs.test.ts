import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../error-codes.ts';
import { startKafkaBroker } from '../test-support/kafka-broker.ts';
import {
  batchOf,
  KafkaSession,
  kafkaFor,
  onlyOnHeadrace,
  uniqueName,
  versionsOf,
} from '../test-support/kafka-fixture.ts';
import { ConfigSource, ConfigType } from '../topic-configs.ts';
import { AlterConfigs } from './alter-configs.ts';
import { ResourceType } from './config-resources.ts';
import { DescribeConfigs } from './describe-configs.ts';
import { IncrementalAlterConfigs, Operation } from './incremental-alter-configs.ts';
import { ListConfigResources } from './list-config-resources.ts';

const connect = await kafkaFor(t);
const kafka = await connect();
const ofTopic = ({ name }) => ({ resourceType: ResourceType.topic, resourceName: name });
const ofBroker = (resourceName = '1') => ({ resourceType: ResourceType.broker, resourceName });
const newResource = async (configs = {}) => ofTopic(await kafka.createTopic({ configs }));
const edit = (operation, name, value = null) => ({ name, configOperation: Operation[operation] ?? operation, value });

async function describe(resource, { version = 4, keys = null, via = kafka, ...fields } = {}) {
  const resources = [{ ...resource, configurationKeys: keys }];
  const [result] = (await via.send(DescribeConfigs, version, { resources, ...fields })).results;
  return { ...result, byName: Object.fromEntries(result.configs.map((config) => [config.name, config])) };
}

async function alter(
  resource,
  configs,
  { api = IncrementalAlterConfigs, version = 1, validateOnly = false, via = kafka } = {},
) {
  return (await via.send(api, version, { resources: [{ ...resource, configs }], validateOnly })).responses[0].errorCode;
}

/** Kafka answers before its broker has taken up a change. */
async function hasOwnConfigs(t, resource, expected) {
  const own = async () => {
    const configs = (await describe(resource)).configs.filter(
      ({ configSource }) => configSource === ConfigSource.topic,
    );
    return Object.fromEntries(configs.map(({ name, value }) => [name, value]));
  };
  const text = (configs) => JSON.stringify(Object.entries(configs).sort());
  if (process.env.KAFKA_BROKERS) await eventually(async () => text(await own()) === text(expected), text(expected));
  t.strictSame(await own(), expected);
}

t.test("every version describes all of a topic's configs, with their sources", async (t) => {
  const resource = await newResource({
    'retention.ms': ' +5000',
    'cleanup.policy': 'compact , delete',
    preallocate: 'TRUE',
  });
  for (const version of versionsOf(DescribeConfigs)) {
    const { errorCode, configs, byName } = await describe(resource, { version });
    t.same([errorCode, configs.length], [0, 33]);
    t.has(byName, {
      'retention.ms': {
        value: '5000',
        configSource: 1,
        readOnly: false,
        configType: version < 3 ? 0 : ConfigType.long,
      },
      'cleanup.policy': { value: 'compact,delete' },
      preallocate: { value: 'true' },
      'max.message.bytes': {
        value: '1048588',
        configSource: 5,
        isSensitive: false,
        documentation: version < 3 ? '' : null,
      },
    });
    t.ok(configs.every(({ synonyms }) => synonyms.length === 0));
  }
});

t.test('keys choose configs, and synonyms say where each value comes from', async (t) => {
  const resource = await newResource({ 'max.message.bytes': '2000' });
  const { configs } = await describe(resource, { keys: ['max.message.bytes', 'nonsense'], includeSynonyms: true });
  const own = { name: 'max.message.bytes', value: '2000', source: 1 };
  t.strictSame(
    configs.map(({ synonyms }) => synonyms),
    [[own, { name: 'message.max.bytes', value: '1048588', source: 5 }]],
  );
  t.equal((await describe(resource, { keys: [] })).configs.length, 33);
});

t.test('the types of topic configs', async (t) => {
  const { configs } = await describe(await newResource());
  const initials = new Map(Object.entries(ConfigType).map(([name, type]) => [type, name === 'list' ? 'L' : name[0]]));
  const sorted = configs.sort((a, b) => (a.name < b.name ? -1 : 1));
  t.equal(sorted.map(({ configType }) => initials.get(configType)).join(''), 'LiisillllLiLlllillsdlibbbblliillb');
});

t.test('a broker describes itself and no other, and a missing topic is an error', async (t) => {
  t.has((await describe(ofBroker())).byName, {
    'node.id': { value: '1', readOnly: true, configSource: ConfigSource.brokerSetting },
    'num.partitions': { value: '1' },
    'delete.topic.enable': { value: 'true', configSource: ConfigSource.default, configType: ConfigType.boolean },
    'log.cleanup.policy': { value: 'delete' },
  });
  t.equal((await describe(ofBroker(''))).errorCode, 0);
  for (const name of ['2', 'x']) t.equal((await describe(ofBroker(name))).errorCode, ErrorCode.InvalidRequest);
  t.equal((await describe(ofTopic({ name: uniqueName() }))).errorCode, ErrorCode.UnknownTopicOrPartition);
  t.equal((await describe(ofTopic({ name: 'a b' }))).errorCode, ErrorCode.InvalidTopic);
});

t.test("every version of AlterConfigs replaces all of a topic's configs", async (t) => {
  for (const version of versionsOf(AlterConfigs)) {
    const resource = await newResource({ 'retention.ms': '5000' });
    t.equal(await alter(resource, [{ name: 'segment.ms', value: '60000' }], { api: AlterConfigs, version }), 0);
    await hasOwnConfigs(t, resource, { 'segment.ms': '60000' });
  }
});

t.test('every version of IncrementalAlterConfigs sets, deletes, appends and subtracts', async (t) => {
  for (const version of versionsOf(IncrementalAlterConfigs)) {
    const resource = await newResource({ 'retention.ms': '5000', 'retention.bytes': '9' });
    const edits = [
      edit('set', 'segment.ms', '60000'),
      edit('delete', 'retention.ms'),
      edit('append', 'cleanup.policy', 'compact,delete'),
    ];
    t.equal(await alter(resource, edits, { version }), 0);
    const rest = { 'retention.bytes': '9', 'segment.ms': '60000' };
    await hasOwnConfigs(t, resource, { ...rest, 'cleanup.policy': 'delete,compact' });
    t.equal(await alter(resource, [edit('subtract', 'cleanup.policy', 'delete')], { version }), 0);
    await hasOwnConfigs(t, resource, { ...rest, 'cleanup.policy': 'compact' });
  }
});

t.test('a refused or only validated request changes nothing', async (t) => {
  const resource = await newResource();
  const good = edit('set', 'segment.ms', '60000');
  const cases = [
    [edit('set', 'nonsense', '1'), 'InvalidConfig'],
    [edit('set', 'retention.ms', 'soon'), 'InvalidConfig'],
    [edit('set', 'retention.ms', '9223372036854775808'), 'InvalidConfig'],
    [edit('set', 'retention.bytes', '-9223372036854775809'), 'InvalidConfig'],
    [edit('set', 'flush.ms', '-1'), 'InvalidConfig'],
    [edit('append', 'retention.ms', '1'), 'InvalidConfig'],
    [edit('append', 'cleanup.policy', 'shred'), 'InvalidConfig'],
    [edit('set', 'retention.ms'), 'InvalidRequest'],
    [good, 'InvalidRequest'],
  ];
  for (const validateOnly of [false, true]) {
    for (const [bad, error] of cases)
      t.equal(await alter(resource, [good, bad], { validateOnly }), ErrorCode[error], bad.name);
  }
  t.equal(
    await alter(resource, [{ name: 'segment.ms', value: null }], { api: AlterConfigs }),
    ErrorCode.InvalidRequest,
  );
  t.equal(await alter(ofTopic({ name: uniqueName() }), [good]), ErrorCode.UnknownTopicOrPartition);
  const twice = await kafka.send(IncrementalAlterConfigs, 1, {
    resources: Array(2).fill({ ...resource, configs: [good] }),
    validateOnly: false,
  });
  t.has(twice.responses, [{ ...resource, errorCode: ErrorCode.InvalidRequest }]);
  for (const api of [AlterConfigs, IncrementalAlterConfigs])
    t.equal(await alter(resource, [good], { api, validateOnly: true }), 0);
  t.equal(await alter(resource, [edit('set', 'flush.ms', '1')]), 0);
  await hasOwnConfigs(t, resource, { 'flush.ms': '1' });
});

t.test('racing edits of one topic are all kept', async (t) => {
  const resource = await newResource();
  const names = ['retention.ms', 'retention.bytes', 'segment.ms', 'flush.ms'];
  const clients = await Promise.all(names.map(() => connect()));
  await Promise.all(names.map((name, index) => alter(resource, [edit('set', name, '60000')], { via: clients[index] })));
  await hasOwnConfigs(t, resource, Object.fromEntries(names.map((name) => [name, '60000'])));
});

t.test('a changed config takes effect on a partition that is in use', async (t) => {
  const topic = await kafka.createTopic();
  const produce = async () => (await kafka.produce(topic, batchOf('x'.repeat(200)))).errorCode;
  t.equal(await produce(), 0);
  await alter(ofTopic(topic), [edit('set', 'max.message.bytes', '100')]);
  t.ok(await eventually(async () => (await produce()) === ErrorCode.MessageTooLarge, 'the new limit'));
});

t.test('ListConfigResources lists the types asked for', async (t) => {
  const resource = await newResource();
  const list = (resourceTypes, version = 1) => kafka.send(ListConfigResources, version, { resourceTypes });
  t.strictSame((await list([ResourceType.broker])).configResources, [ofBroker()]);
  for (const types of [[], [ResourceType.topic]]) {
    t.same(
      (await list(types)).configResources.filter(({ resourceName }) => resourceName === resource.resourceName),
      [resource],
    );
  }
  t.strictSame((await list([], 0)).configResources, []);
  t.equal((await list([3])).errorCode, ErrorCode.UnsupportedVersion);
});

t.test(
  "a broker's settings show, and cannot be altered",
  onlyOnHeadrace('it has dynamic broker configs'),
  async (t) => {
    const broker = await startKafkaBroker({ retention: '1h', defaultPartitions: 3 });
    t.teardown(() => broker.stop());
    const via = await KafkaSession.connect(broker.endpoint);
    const fromSetting = { value: '3600000', configSource: ConfigSource.brokerSetting };
    t.has((await describe(ofBroker(), { via })).byName, {
      'log.retention.ms': fromSetting,
      'num.partitions': { value: '3' },
      'advertised.listeners': { value: `PLAINTEXT://${broker.endpoint}` },
      'headrace.version': { value: broker.view.version },
      'inter.broker.protocol.version': { value: '4.2' },
    });
    const resource = ofTopic(await via.createTopic());
    t.match((await describe(resource, { via, includeDocumentation: true })).byName, {
      'retention.ms': fromSetting,
      'flush.ms': { documentation: /no effect/ },
    });
    for (const api of [AlterConfigs, IncrementalAlterConfigs]) {
      const resources = [{ ...ofBroker(), configs: [edit('set', 'log.retention.ms', '1')] }];
      const { responses } = await via.send(api, 1, { resources, validateOnly: false });
      t.match(responses, [{ errorCode: ErrorCode.InvalidRequest, errorMessage: /read-only/ }]);
    }
    await alter(resource, [edit('set', 'flush.ms', '1'), edit('set', 'compression.type', 'gzip')], { via });
    t.match(JSON.stringify(broker.lines), '"configs":["flush.ms"]');
  },
);

t.test('an unknown operation, and a list that outgrows a string', onlyOnHeadrace('its errors vary'), async (t) => {
  const resource = await newResource();
  t.equal(await alter(resource, [edit(9, 'flush.ms', '1')]), ErrorCode.InvalidRequest);
  const append = (id) => {
    const replicas = Array.from({ length: 3000 }, (_, partition) => `${partition}:${id}`);
    return alter(resource, [edit('append', 'leader.replication.throttled.replicas', replicas.join())]);
  };
  t.same([await append(1), await append(2), (await describe(resource)).errorCode], [0, ErrorCode.InvalidConfig, 0]);
});
