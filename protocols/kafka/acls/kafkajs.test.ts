import kafkajs from 'kafkajs';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { PASSWORD, securedKafka } from '../test-support/logins.ts';

const {
  AclOperationTypes: Operation,
  AclPermissionTypes: Permission,
  AclResourceTypes: Type,
  ResourcePatternTypes: Pattern,
} = kafkajs;
const kafka = await securedKafka(t);
await kafka.as('ann');

const clientOf = (username) =>
  new kafkajs.Kafka({
    brokers: [kafka.endpoint],
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 10_000,
    retry: { retries: 1 },
    sasl: { mechanism: 'plain', username, password: PASSWORD },
  });

async function connected(t, client) {
  await client.connect();
  t.teardown(() => client.disconnect());
  return client;
}

const rule = (resourceName, more = {}) => ({
  ...{ resourceType: Type.TOPIC, resourceName, resourcePatternType: Pattern.LITERAL, principal: 'User:ann' },
  ...{ host: '*', operation: Operation.READ, permissionType: Permission.ALLOW, ...more },
});
const EVERY_RULE = {
  resourceType: Type.ANY,
  resourcePatternType: Pattern.ANY,
  operation: Operation.ANY,
  permissionType: Permission.ANY,
};
const PREFIXED = { resourcePatternType: Pattern.PREFIXED };

t.test('rules are created, found by filters and deleted', async (t) => {
  const admin = await connected(t, clientOf('root').admin());
  const group = rule('orders', {
    resourceType: Type.GROUP,
    principal: 'User:bob',
    host: '::1',
    permissionType: Permission.DENY,
  });
  await admin.createAcls({
    acl: [
      rule('orders'),
      rule('orders'),
      rule('ord', PREFIXED),
      rule('*'),
      rule('other', { operation: Operation.ALL }),
      group,
    ],
  });
  const found = async (filter) => {
    const { resources } = await admin.describeAcls({ ...EVERY_RULE, ...filter });
    return resources
      .flatMap(({ resourceName, acls }) => acls.map(() => resourceName))
      .sort()
      .join();
  };
  t.equal(await found({}), '*,ord,orders,orders,other');
  t.equal(await found({ resourceType: Type.TOPIC, resourceName: 'orders' }), 'orders');
  t.equal(
    await found({ resourceType: Type.TOPIC, resourceName: 'orders', resourcePatternType: Pattern.MATCH }),
    '*,ord,orders',
  );
  t.equal(await found(PREFIXED), 'ord');
  t.equal(await found({ operation: Operation.ALL }), 'other');
  for (const filter of [{ principal: 'User:bob' }, { host: '::1' }, { permissionType: Permission.DENY }])
    t.equal(await found(filter), 'orders');
  const { filterResponses } = await admin.deleteAcls({
    filters: [{ ...EVERY_RULE, principal: 'User:bob' }, EVERY_RULE],
  });
  t.has(filterResponses[0].matchingAcls, [group]);
  t.strictSame([filterResponses[1].matchingAcls.length, await found({})], [4, '']);
});

t.test('a rule that could never apply is refused', async (t) => {
  const admin = await connected(t, clientOf('root').admin());
  const flaws = [
    ...[{ principal: 'ann' }, { principal: 'Group:a' }, { host: 'example.com' }, { resourceName: '' }],
    ...[{ resourceType: Type.CLUSTER }, { operation: Operation.ANY }, { resourcePatternType: Pattern.MATCH }],
  ];
  for (const flaw of flaws) await t.rejects(admin.createAcls({ acl: [rule('x', flaw)] }), { type: 'INVALID_REQUEST' });
  await t.rejects(admin.deleteAcls({ filters: [{ ...EVERY_RULE, operation: Operation.UNKNOWN }] }));
  t.strictSame(kafka.view.acls.list(), []);
});

t.test('a transactional application runs with the usual rules, and sees no more', async (t) => {
  const [admin, ann] = [await connected(t, clientOf('root').admin()), clientOf('ann')];
  await admin.createTopics({ topics: [{ topic: 'app-events' }, { topic: 'payroll' }] });
  const producer = await connected(t, ann.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner }));
  const record = { topic: 'app-events', messages: [{ value: 'hello' }] };
  await t.rejects(producer.send(record), /Topic authorization failed/);
  const write = { ...PREFIXED, operation: Operation.WRITE };
  const [group, id] = [
    { ...PREFIXED, resourceType: Type.GROUP },
    { ...write, resourceType: Type.TRANSACTIONAL_ID },
  ];
  await admin.createAcls({ acl: [PREFIXED, write, group, id].map((more) => rule('app-', more)) });

  const options = { transactionalId: 'app-1', createPartitioner: kafkajs.Partitioners.DefaultPartitioner };
  const transaction = await (await connected(t, ann.producer(options))).transaction();
  await transaction.send(record);
  await transaction.commit();
  const consumer = await connected(t, ann.consumer({ groupId: 'app-readers', maxWaitTimeInMs: 50 }));
  const values = [];
  await consumer.subscribe({ topics: [/.*/], fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void values.push(String(message.value)) });
  await eventually(() => values.length > 0, 'the message');
  t.strictSame(values, ['hello']);
  const annsAdmin = await connected(t, ann.admin());
  t.strictSame(await annsAdmin.listTopics(), ['app-events']);
  await t.rejects(annsAdmin.createAcls({ acl: [rule('payroll')] }), { type: 'CLUSTER_AUTHORIZATION_FAILED' });
});
