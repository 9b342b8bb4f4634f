import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { StorageError } from '../../../storage/errors.ts';
import { api, connectTo, depthOf, send, take } from '../test-support/cluster-rig.ts';
import { consume, startWithDistantTopic } from './test-support/distant-topic.ts';

const numbers = (count: number): string[] => Array.from({ length: count }, (_, index) => String(index));
const distinct = (bodies: string[]): string[] => [...new Set(bodies)];

t.test('a queue starts at the present end, and counts and gets what was just confirmed to anyone', async (t) => {
  const { produce, join, hostOwner, topic } = await startWithDistantTopic(t);
  // With no long poll answered, only asking the owner can tell.
  const { peers } = hostOwner().view;
  const callOwner = peers.callOwner.bind(peers);
  peers.callOwner = (bundle, method, ...rest) =>
    method.name === 'logs.watch' ? new Promise(() => {}) : callOwner(bundle, method, ...rest);
  const client = await join('older');
  await produce(['before']);
  await join();
  await join('stream', { 'x-queue-type': 'stream' });
  await produce(['kafka']);
  t.equal(await depthOf(client, 'q'), 1);
  t.ok(await send(client, 'q', 'amqp'));
  t.same(await take(client, 'q'), ['kafka', 'amqp']);
  await produce(['more']);
  t.same(await take(client, 'q'), ['more']);
  await produce(['past']);
  const streamed = await consume(client, 'stream');
  await send(client, 'q', 'next');
  await eventually(() => streamed.length > 0, 'a delivery');
  t.same(streamed, ['next']);

  await hostOwner().view.topics.update(topic, () => ({ partitionCount: 4 }));
  await produce(['added'], 3);
  t.same((await take(client, 'q', 3)).sort(), ['added', 'next', 'past']);
});

t.test('aborted records are never delivered, and an open transaction holds back what follows', async (t) => {
  const { producer, produce, join } = await startWithDistantTopic(t);
  const client = await join();
  const bodies = await consume(client, 'q');
  const transactional = await producer({ transactionalId: 'id', idempotent: true });
  for (const outcome of ['abort', 'commit']) {
    const transaction = await transactional.transaction();
    await transaction.send({ topic: 't', messages: [{ value: outcome }] });
    await produce([`during ${outcome}`]);
    t.equal(await depthOf(client, 'q'), 0);
    await transaction[outcome]();
    await eventually(() => bodies.includes(`during ${outcome}`), 'the transaction to end');
  }
  await transactional.disconnect();
  t.same(bodies, ['during abort', 'commit', 'during commit']);
});

const FAULTS = {
  stop: (member) => member.stop(),
  crash: (member) => member.crash(),
  'silent expiry': (member) => member.stores.expire({ isUnaware: true }),
};

for (const [fault, inflict] of Object.entries(FAULTS)) {
  t.test(`publishers and consumers stay through a ${fault} of the partition's owner`, async (t) => {
    const { join, partitionOwner } = await startWithDistantTopic(t);
    const client = await join();
    await join('stream', { 'x-queue-type': 'stream' });
    const [bodies, streamed] = [await consume(client, 'q'), await consume(client, 'stream')];
    const confirms = [];
    let inflicted: Promise<void> | undefined;
    for (const body of numbers(300)) {
      confirms.push(send(client, 'q', body));
      if (body === '100') inflicted = inflict(partitionOwner());
      if (body.endsWith('0')) await confirms.at(-8);
    }
    await inflicted;
    const isConfirmed = await Promise.all(confirms);
    const confirmed = numbers(300).filter((_, index) => isConfirmed[index]);
    await eventually(() => bodies.includes('299') && streamed.includes('299'), 'the last message');
    t.ok(confirmed.length >= (fault === 'stop' ? 300 : 260), `${confirmed.length} are confirmed`);
    t.same(
      bodies.filter((body) => isConfirmed[Number(body)]),
      confirmed,
    );
    t.same(streamed, bodies);
  });

  t.test(`a queue and a forwarder go on after a ${fault} of the virtual host's owner`, async (t) => {
    const { cluster, join, produce, hostOwner } = await startWithDistantTopic(t);
    const before = await join();
    await before.channel.assertQueue('copies');
    const value = { topic: 't', exchange: '', 'routing-key': 'copies' };
    t.equal((await api(hostOwner(), 'PUT', '/parameters/forwarder/%2F/f', { value })).status, 201);
    await produce(['a', 'b']);
    before.channel.ack(await before.channel.get('q'));
    await eventually(async () => (await depthOf(before, 'copies')) === 2, 'the copies');
    const old = hostOwner();
    await inflict(old);
    const others = cluster.members.filter((member) => member !== old);
    await cluster.settled(others);
    const after = await connectTo(others[0]);
    t.ok(await send(after, 'q', 'c'));
    t.same(await take(after, 'q'), ['b', 'c']);
    const copies = [];
    await eventually(async () => copies.push(...(await take(after, 'copies'))) && copies.includes('c'), 'the copy');
    t.same(fault === 'stop' ? copies : distinct(copies), ['a', 'b', 'c']);
    if (fault === 'silent expiry') t.notOk(await send(before, 'q', 'to the old owner'));
  });
}

t.test('an append that surely failed is made again, and one that may have been stored is refused', async (t) => {
  const { join, partitionOwner } = await startWithDistantTopic(t);
  const client = await join();
  const faults = [
    { error: new StorageError('WRITE_FAILED', 'no answer'), isStored: true },
    { error: new StorageError('UNAVAILABLE', 'too few bookies'), isStored: false },
  ];
  t.ok(await send(client, 'q', 'first'));
  partitionOwner().stores.appendFault = () => faults.shift();
  t.notOk(await send(client, 'q', 'doubtful'));
  t.ok(await send(client, 'q', 'repeated'));
  t.same(faults, []);
  t.same(await take(client, 'q'), ['first', 'doubtful', 'repeated']);
});

t.test("a deleted topic cancels a stream's consumers, and a queue reads the next of its name", async (t) => {
  const { join, produce, partitionOwner, topic } = await startWithDistantTopic(t);
  const client = await join();
  await join('stream', { 'x-queue-type': 'stream' });
  await produce(['gone']);
  const streamed = await consume(client, 'stream');
  const { topics } = partitionOwner().view;
  await topics.delete(topic);
  await eventually(() => streamed.length > 0, 'the cancellation');
  t.same(streamed, ['cancelled']);
  await topics.create({ name: 't' });
  await produce(['new']);
  t.same(await take(client, 'q', 1), ['new']);
});
