import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../error-codes.ts';
import { DEPARTURES, failNextAppend, KafkaCluster } from '../test-support/kafka-cluster.ts';
import { ListGroups } from './requests/list-groups.ts';
import { ConsumerClient, settle } from './test-support/consumer-client.ts';
import { formPair, GroupClient } from './test-support/group-client.ts';

const { None, NotCoordinator } = ErrorCode;

async function setUp(t) {
  const cluster = await KafkaCluster.start(t, 2);
  const [coordinator, other] = cluster.live;
  const groupId = cluster.nameOn(coordinator, 'group');
  const member = () => new GroupClient(cluster.router(), groupId);
  return { cluster, coordinator, other, groupId, member, topic: await cluster.topicOn(other) };
}

for (const [name, departure] of Object.entries(DEPARTURES)) {
  t.test(`after ${name} groups of both protocols carry on with no rebalance`, async (t) => {
    const { cluster, coordinator, member, topic } = await setUp(t);
    const [leader, follower] = [member(), member()];
    await formPair(leader, follower);
    t.equal(await follower.commit(topic, 41), None, "an offset for another broker's partition");
    const settings = { subscribedTopicNames: [topic.name] };
    const consumer = new ConsumerClient(cluster.router(), cluster.nameOn(coordinator, 'modern'), settings);
    await settle(consumer);
    const { epoch } = consumer;
    await cluster.depart(coordinator, departure);

    t.same([await leader.heartbeat(), await follower.heartbeat(), await leader.committed(topic)], [None, None, 41]);
    t.equal(String((await follower.sync()).assignment), follower.memberId);
    await settle(consumer);
    t.same([consumer.epoch, consumer.ownedCount], [epoch, 1]);
  });
}

t.test('a rebalance that loses its coordinator is sent on, and ends at the next', async (t) => {
  const { cluster, coordinator, member } = await setUp(t);
  const [first, second] = [member(), member()];
  await first.join();
  await first.sync([first]);
  const parked = second.join();
  await first.awaitRebalance();
  await cluster.depart(coordinator, ({ stores }) => stores.expire());
  t.equal((await parked).errorCode, NotCoordinator);

  t.equal(await first.heartbeat(), None);
  second.memberId = '';
  const joining = second.join();
  await first.awaitRebalance();
  t.has(await Promise.all([first.join(), joining]), Array(2).fill({ errorCode: None, generationId: 2 }));
});

t.test('a coordinator that has been replaced without knowing it takes no commit, and later reads afresh', async (t) => {
  const { cluster, coordinator, other, groupId, member, topic } = await setUp(t);
  const stale = new GroupClient(await cluster.connect(coordinator), groupId);
  await stale.commit(topic, 1);
  await cluster.depart(coordinator, DEPARTURES['a session that ends unnoticed']);
  await member().commit(topic, 2);
  t.equal(await stale.commit(topic, 3), NotCoordinator);
  await coordinator.stores.reconnect();
  cluster.live.push(coordinator);
  await cluster.depart(other, DEPARTURES['a stop']);
  t.equal(await member().committed(topic), 2);
});

t.test('a failed commit can be repeated', async (t) => {
  const { coordinator, member, topic } = await setUp(t);
  const client = member();
  failNextAppend(coordinator, true);
  t.same([await client.commit(topic, 1), await client.commit(topic, 2)], [ErrorCode.CoordinatorNotAvailable, None]);
  t.equal(await client.committed(topic), 2);
});

t.test('each broker lists its own groups', async (t) => {
  const { cluster, topic } = await setUp(t);
  const groupIds = cluster.live.map((member) => cluster.nameOn(member, 'listed'));
  for (const groupId of groupIds) await new GroupClient(cluster.router(), groupId).commit(topic, 0);
  for (const [index, member] of cluster.live.entries()) {
    const { groups } = await (await cluster.connect(member)).send(ListGroups, 5, {});
    t.same(
      groups.map(({ groupId }) => groupId),
      [groupIds[index]],
    );
  }
});

t.test('a topic that is deleted while its coordinator is away leaves no offsets to its namesake', async (t) => {
  const { cluster, coordinator, other, member, topic } = await setUp(t);
  await member().commit(topic, 5);
  await cluster.depart(coordinator, async ({ stores }) => {
    await stores.expire();
    await other.view.topics.delete(other.view.topics.get(topic.name));
  });
  const namesake = await (await cluster.connect(other)).createTopic({}, topic.name);
  t.equal(await member().committed(namesake), -1);
});

t.test('the next coordinator keeps the offsets of a topic that it has not heard of yet', async (t) => {
  const { cluster, coordinator, other, member, topic } = await setUp(t);
  await member().commit(topic, 5);
  other.view.topics.getById = () => undefined;
  await cluster.depart(coordinator, DEPARTURES['a stop']);
  t.equal(await member().heartbeat(), ErrorCode.CoordinatorNotAvailable);
  delete other.view.topics.getById;
  t.equal(await eventually(() => member().committed(topic), 'the groups to load'), 5);
});
