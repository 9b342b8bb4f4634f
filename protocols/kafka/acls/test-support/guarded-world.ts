import { newPassword } from '../../../../broker/users/passwords.ts';
import { DescribeGroups } from '../../groups/requests/describe-groups.ts';
import { ListGroups } from '../../groups/requests/list-groups.ts';
import { ConsumerClient, settle } from '../../groups/test-support/consumer-client.ts';
import { GroupClient } from '../../groups/test-support/group-client.ts';
import { batchOf } from '../../test-support/kafka-fixture.ts';
import { acl } from '../../test-support/logins.ts';
import { TransactionalClient } from '../../transactions/test-support/transactional-client.ts';

const password = await newPassword('unused');
let worlds = 0;

function check(errorCode) {
  if (errorCode !== 0) throw new Error(`setting the scene failed with error ${errorCode}`);
}

/** One of everything that can be guarded. Each name and value starts with `secret-`, so that a leak shows. */
export async function guardedWorld({ root, view }) {
  const serial = worlds++;
  const secret = (kind) => `secret-${kind}-${serial}`;
  const topic = await root.createTopic({ configs: { 'retention.ms': '123456789' } }, secret('topic'));
  check((await root.produce(topic, batchOf(secret('value')))).errorCode);

  const [idle, member] = [new GroupClient(root, secret('idle')), new GroupClient(root, secret('classic'))];
  const partitions = [{ partitionIndex: 0, committedOffset: 1, committedMetadata: secret('note') }];
  check((await idle.commitAll([{ ...topic, partitions }])).topics[0].partitions[0].errorCode);
  await member.join({ sessionTimeoutMs: 300_000 });
  check((await member.sync([member])).errorCode);
  const consumer = new ConsumerClient(root, secret('modern'), { subscribedTopicNames: [topic.name] });
  await settle(consumer);

  const producer = new TransactionalClient(root, secret('transaction'));
  check(await producer.init({ transactionTimeoutMs: 600_000 }));
  check(await producer.add(topic));
  check(await producer.addGroup(idle.groupId));

  const user = secret('user');
  await view.users.put({ name: user, tags: [], password });
  await view.acls.add(acl(user, 'read', 'topic', topic.name));

  /** All that a request could have changed. */
  const state = async () => ({
    topics: view.topics.list().map(({ name, partitionCount, config }) => [name, partitionCount, [...config]]),
    offsets: [await root.listOffset(topic, -2), await root.listOffset(topic, -1), await idle.committed(topic)],
    groups: (await root.send(ListGroups, 5, {})).groups.filter(({ groupId }) => groupId.endsWith(`-${serial}`)),
    members: [await root.send(DescribeGroups, 5, { groups: [member.groupId] }), await consumer.describe()],
    transaction: await producer.describe(),
    user: view.users.get(user),
    acls: view.acls.of(user),
  });
  return { topic, newTopic: secret('new'), idle, member, consumer, producer, user, state };
}
