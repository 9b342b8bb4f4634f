import amqp from 'amqplib';
import t from 'tap';
import { PeerServer } from '../../broker/cluster/peers/peer-server.ts';
import { NO_BROKER } from '../../broker/ownership.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../test-support/in-process-cluster.ts';
import { group, namesOf, queue, topicTarget, valued, valuesOf } from './test-support/admin-broker.ts';
import { checkedClient, exchange, GUEST } from './test-support/checked-client.ts';

const cluster = await InProcessCluster.start(2);
t.teardown(() => cluster.stop());
const [first, second] = cluster.members;
const clients = cluster.members.map(({ endpoints }) => checkedClient(endpoints.http));

/** As through a load balancer, whose name the browser gives to every broker. */
async function logInAt({ endpoints }) {
  const host = 'localhost';
  const { headers } = await exchange(`${endpoints.http}/v1/session`, {
    method: 'POST',
    headers: { host },
    body: JSON.stringify(GUEST),
  });
  return (member) =>
    checkedClient(member.endpoints.http, null, { host, cookie: headers['set-cookie'][0].split(';')[0] });
}

t.test('every broker gives the same topics and backlogs, and acts on them', async (t) => {
  await clients[0].createTopic({ name: 'wide', partitionCount: 24 });
  await clients[1].createBacklog(queue('jobs'));
  for (const [index, client] of clients.entries()) {
    const messages = Array.from({ length: 24 }, (_, partition) => ({ partition, value: `${index}-${partition}` }));
    await client.publish(topicTarget('wide'), messages);
    await client.publish(queue('jobs'), valued(`job-${index}`));
    await client.seek(group('readers'), [{ topic: 'wide', to: { offset: index } }]);
  }
  for (const client of clients) {
    const { messages, partitions } = await client.topic({ name: 'wide' });
    t.strictSame([messages, new Set(partitions.map(({ brokerId }) => brokerId)).size], [48, 2]);
    t.equal((await client.topicMessages({ name: 'wide' }, { newest: true, limit: 30 })).messages.length, 30);
    t.hasStrict((await client.backlogs()).items, [
      { name: 'jobs', messages: 2 },
      { name: 'readers', messages: 24 },
    ]);
    t.strictSame(valuesOf(await client.backlogMessages(queue('jobs'))), ['job-0', 'job-1']);
  }
});

t.test('traffic and connections are those of all brokers', async (t) => {
  first.view.operations.trafficOf('example').received(2, 20);
  second.view.operations.trafficOf('example').received(3, 30);
  for (const { view } of cluster.members) view.operations.trafficOf('example').stored(0.1);
  t.hasStrict((await clients[0].activity()).protocols.example, { messagesIn: 5, bytesIn: 50, latencyCounts: [2, 0] });

  const connection = (await amqp.connect(second.endpoints.amqp)).on('error', () => {});
  const closed = new Promise((resolve) => connection.on('close', resolve));
  const { items } = await clients[0].connections({ protocol: 'amqp' });
  t.hasStrict(items, [{ brokerId: second.id, user: 'guest' }]);
  await clients[0].closeConnection(items[0].id);
  await closed;
});

t.test('a session is good on every broker', async (t) => {
  const at = await logInAt(first);
  t.equal((await at(second).overview()).session.user, 'guest');
  await at(second).logOut();
  await t.rejects(at(first).overview(), { status: 401 });
});

t.test('lists go without a silent broker, and say so', async (t) => {
  const own = await InProcessCluster.start(2);
  t.teardown(() => own.stop());
  const [asked, silent] = [own.ownerOf('amqp:/'), own.otherThanOwnerOf('amqp:/')];
  const client = checkedClient(asked.endpoints.http);
  const { ownership } = asked.view;
  const names = Array.from({ length: 50 }, (_, index) => `group-${index}`);
  const [near, far] = [true, false].map((owns) =>
    names.find((name) => ownership.owns(ownership.bundleOf(name)) === owns),
  );
  await client.createTopic({ name: 'wide', partitionCount: 24 });
  await client.createBacklog(queue('joined'), { topic: 'wide' });
  await client.createBacklog({ ...queue('onward'), kind: 'forwarder' }, { topic: 'wide', exchange: 'amq.topic' });
  await client.createBacklog({ ...group('audit'), kind: 'subscription', topic: 'wide' });
  await client.publish(
    topicTarget('wide'),
    Array.from({ length: 24 }, (_, partition) => ({ partition, value: '' })),
  );
  for (const name of [near, far]) await client.seek(group(name), [{ topic: 'wide', to: 'earliest' }]);
  const reachable = (await client.topic({ name: 'wide' })).partitions.filter(({ brokerId }) => brokerId === asked.id);
  t.hasStrict(await client.backlogs(), { total: 5, problems: [] });

  // Only a call that has come over a link has an id.
  const { handle } = PeerServer.prototype;
  t.capture(PeerServer.prototype, 'handle', function (call) {
    return 'id' in call && call.method.startsWith('operations.') ? new Promise(() => {}) : handle.call(this, call);
  });
  const [backlogs, topics, connections] = await Promise.all([
    client.backlogs(),
    client.topics({ sizes: true }),
    client.connections(),
  ]);
  t.strictSame(namesOf(backlogs), ['audit', near, 'joined', 'onward']);
  t.hasStrict(backlogs.items, Array(3).fill({ messages: reachable.length }));
  t.strictSame(backlogs.problems.sort(), [
    `What broker ${silent.id} has is missing.`,
    'What waits in partitions whose owner cannot be reached is not counted.',
  ]);
  t.hasStrict(topics.items, [{ name: 'wide', messages: null }]);
  t.strictSame(connections.problems, [`Broker ${silent.id} does not answer.`]);
});

t.test('a list of backlogs says that a bundle has no owner', async (t) => {
  const { ownership } = first.view;
  const ownerOf = ownership.ownerOf.bind(ownership);
  t.capture(ownership, 'ownerOf', (bundle) => (bundle === 0 ? NO_BROKER : ownerOf(bundle)));
  t.strictSame((await clients[0].backlogs()).problems, ['Bundles with no owner: 1 of 12.']);
});

t.test('a broker that goes takes its sessions and its share of the totals with it', async (t) => {
  const brokers = cluster.members.map(({ id, endpoints }) => ({ id, endpoints, state: 'serving', bundles: 6 }));
  t.hasStrict(await clients[0].cluster(), { isCluster: true, brokers });
  t.hasStrict(await clients[0].overview(), { mode: 'cluster', resources: { diskFreeBytes: null } });
  const { series } = await clients[0].activity();
  t.equal((await clients[1].activity()).series, series);
  const at = await logInAt(second);
  await second.crash();
  await eventually(async () => (await clients[0].cluster()).brokers[0].bundles === 12, 'the bundles to move');
  t.not((await clients[0].activity()).series, series);
  await t.rejects(at(first).overview(), { status: 401 });
});
