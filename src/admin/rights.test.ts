import t from 'tap';
import { CLUSTER } from '../../broker/acls/acls.ts';
import {
  everywhere,
  passwordOf,
  type Rights,
  topicAcl,
} from '../../compat-tests/access/test-support/guarded-broker.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { ROUTES } from './routes/index.ts';
import { group, KAFKA, namesOf, queue, startAdministered, topicTarget, valued } from './test-support/admin-broker.ts';
import { checkedClient, exchange } from './test-support/checked-client.ts';

const broker = await startAdministered(t);
const { admin, endpoints } = broker;

const ALL = everywhere('.*');
const tagged = (tag: string, patterns: Rights = {}): Rights => ({ tags: [tag], ...patterns });
const only = (operation: string) => tagged('management', { [operation]: '.*' });
const allBut = (operation: string) => tagged('monitoring', { ...ALL, [operation]: '' });
const NOTHING = tagged('management');
const ELSEWHERE = tagged('management', everywhere('^elsewhere$'));

const needs = (operation: string) => ({ enough: only(operation), short: allBut(operation) });
const ANY_TAG = { enough: NOTHING };
const ANY_PATTERN = { enough: only('write'), short: ELSEWHERE };
const MONITORING = { enough: tagged('monitoring'), short: tagged('policymaker', ALL) };
const ADMINISTRATOR = { enough: tagged('administrator'), short: { tags: ['monitoring', 'policymaker'], ...ALL } };

const topic = { name: 'hidden' };
const acl = topicAcl('allow', 'other', 'read', 'hidden');
const firstId = async (id) => [(await admin.backlogMessages(id)).messages[0].id];
const othersConnection = async () => (await admin.connections({ search: 'other' })).items[0].id;

/** By the client's method: its arguments, rights that are enough, and rights that fall just short. Rows run in order. */
const ROWS = {
  overview: [[], ANY_TAG],
  scopes: [[], ANY_TAG],
  activity: [[], MONITORING],
  cluster: [[], MONITORING],
  connections: [[], ANY_TAG],
  closeConnection: [async () => [await othersConnection()], ADMINISTRATOR],
  topics: [[], ANY_TAG],
  createTopic: [[{ name: 'new' }], needs('configure')],
  topic: [[topic], ANY_PATTERN],
  updateTopic: [[topic, { partitionCount: 2, config: { 'retention.ms': -1 } }], needs('configure')],
  topicMessages: [[topic], needs('read')],
  publish: [[topicTarget('hidden'), valued('x')], needs('write')],
  backlogs: [[], ANY_TAG],
  backlog: [[group('hidden')], ANY_PATTERN],
  backlogMessages: [[group('hidden')], needs('read')],
  skip: [async () => [group('hidden'), await firstId(group('hidden'))], needs('read')],
  seek: [[group('hidden'), [{ to: 'earliest' }]], needs('read')],
  replay: [
    async () => [queue('hidden'), await firstId(queue('hidden')), 'hidden'],
    { ...needs('read'), enough: allBut('configure') },
  ],
  purge: [[queue('hidden')], needs('read')],
  createBacklog: [[queue('new')], needs('configure')],
  configureBacklog: [
    [queue('new'), { 'max-length': 1 }],
    { enough: tagged('policymaker', ALL), short: tagged('monitoring', ALL) },
  ],
  deleteBacklog: [[queue('new')], needs('configure')],
  purgeTopic: [[topic], needs('configure')],
  deleteTopic: [[{ name: 'new' }], needs('configure')],
  users: [[], ADMINISTRATOR],
  createUser: [[{ name: 'new', password: passwordOf('new') }], ADMINISTRATOR],
  user: [['new'], ADMINISTRATOR],
  updateUser: [['new', { password: passwordOf('newer') }], ADMINISTRATOR],
  setPermission: [['new', '/', ALL], ADMINISTRATOR],
  deletePermission: [['new', '/'], ADMINISTRATOR],
  issueToken: [['new'], ADMINISTRATOR],
  tokens: [['new'], ADMINISTRATOR],
  revokeToken: [async () => ['new', (await admin.tokens('new')).items[0].id], ADMINISTRATOR],
  deleteUser: [['new'], ADMINISTRATOR],
  addAcl: [[acl], ADMINISTRATOR],
  acls: [[], MONITORING],
  removeAcl: [[acl], ADMINISTRATOR],
};
const OPEN = ['openApi', 'logIn', 'session', 'logOut'];

await admin.createTopic(topic);
await admin.publish(topicTarget('hidden'), valued('a', 'b'));
await admin.seek(group('hidden'), [{ topic: 'hidden', to: 'earliest' }]);
await admin.createBacklog(queue('hidden'));
await admin.publish(queue('hidden'), valued('a'));
await broker.setUser('other', ALL);
await broker.setUser('untagged', ALL);
await broker.amqp('other');

t.test('the table, the served document and the routes name the same operations', async (t) => {
  const { body } = await exchange(`${endpoints.http}/v1/openapi.json`);
  const documented = Object.entries(body.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId, security }]) => [
      operationId,
      method.toUpperCase(),
      path,
      !security,
    ]),
  );
  const served = ROUTES.map(({ id, method, path }) => [id, method, `/v1${path}`, !OPEN.includes(id)]);
  t.strictSame(documented.sort(), served.sort());
  t.strictSame([...Object.keys(ROWS), ...OPEN].sort(), ROUTES.map(({ id }) => id).sort());
});

t.test("lists leave out what a user's patterns do not match, and other users' connections", async (t) => {
  await broker.setUser('stranger', ELSEWHERE);
  const stranger = broker.as('stranger');
  t.strictSame(namesOf(await stranger.topics()), []);
  t.strictSame(namesOf(await stranger.backlogs({ kind: 'group' })), []);
  t.hasStrict(await stranger.overview(), { topics: 0, resources: null });
  t.equal((await stranger.connections()).total, 0);
  await t.rejects(stranger.closeConnection(await othersConnection()), { status: 404 });
  await t.rejects(stranger.topic({ name: 'missing' }), { status: 403 }, 'a refusal does not tell what exists');
  await broker.amqp('stranger');
  await stranger.closeConnection((await stranger.connections()).items[0].id);
  await eventually(async () => (await stranger.connections()).total === 0, 'its own connection to close');

  await admin.deletePermission('stranger', '/');
  t.strictSame(namesOf(await stranger.backlogs()), []);
  t.strictSame(await stranger.scopes(), { virtualHosts: [], namespaces: [] });
  t.strictSame(await admin.scopes(), { virtualHosts: [{ name: '/', namespace: KAFKA }], namespaces: [KAFKA] });
});

for (const [id, [given, { enough, short }]] of Object.entries(ROWS)) {
  t.test(id, async (t) => {
    const args = typeof given === 'function' ? await given() : given;
    const changes = () =>
      broker.log.filter((line) => line.includes('changed through the API')).map((line) => JSON.parse(line));
    const before = changes().length;
    await t.rejects(checkedClient(endpoints.http, null)[id](...args), { status: 401 }, 'no login');
    await t.rejects(broker.as('untagged')[id](...args), { status: 403 }, 'no tag');
    await t.rejects(
      broker.as('admin', { origin: 'http://localhost:1' })[id](...args),
      { status: 403 },
      "another site's page",
    );
    if (short) {
      await broker.setUser('tried', short);
      await t.rejects(broker.as('tried')[id](...args), { status: 403 }, 'too few rights');
    }
    await broker.setUser('tried', enough);
    await broker.as('tried')[id](...args);
    const isChange = ROUTES.find((route) => route.id === id).method !== 'GET';
    const logged = changes()
      .slice(before)
      .map(({ user, client }) => [user, client.split(':')[0]]);
    t.strictSame(logged, isChange ? [['tried', '127.0.0.1']] : [], 'a change is logged with its user and address');
  });
}

t.test('ACLs count as they do for Kafka', async (t) => {
  await broker.setUser('bound', tagged('management', ALL));
  const bound = broker.as('bound');
  await admin.addAcl(topicAcl('deny', 'bound', 'read', 'hidden'));
  await t.rejects(bound.topicMessages(topic), { status: 403 });
  await t.rejects(bound.backlogMessages(group('hidden'), { topic: 'hidden' }), { status: 403 });
  await admin.addAcl(topicAcl('deny', 'bound', 'alter', 'hidden'));
  await admin.addAcl(topicAcl('deny', 'bound', 'describe-configs', 'hidden'));
  await t.rejects(bound.updateTopic(topic, { partitionCount: 3, config: {} }), { status: 403 });
  const { actions, config } = await bound.topic(topic);
  t.strictSame([actions, config], [['publish', 'configure', 'purge', 'delete'], {}]);

  await broker.setUser('bound', NOTHING);
  const onCluster = { resourceType: 'cluster', resourceName: CLUSTER.name, principal: 'User:bound' };
  await admin.addAcl({ ...onCluster, operation: 'alter' });
  await bound.addAcl({ ...onCluster, operation: 'create' });
  await bound.createTopic({ name: 'by-cluster-right' });
  await t.rejects(
    bound.createTopic({ name: 'x', namespace: 'amqp/shop' }),
    { status: 403 },
    "ACLs cover only Kafka's namespace",
  );
  t.equal((await bound.acls({ principal: 'User:bound', resourceType: 'cluster' })).total, 2);
});

t.test('no password reaches the log', async (t) => {
  t.notMatch(broker.log.join(), /Pa55word/);
});
