import t from 'tap';
import { deadLetteringTo, QueueRig } from '../test-support/queue-rig.ts';

const QUORUM = { 'x-queue-type': 'quorum' };
const openNames = (rig) => rig.host.queues().flatMap(({ name, contents }) => (contents ? [name] : []));
const policy = (definition) => ({ name: 'p', pattern: '^q$', applyTo: 'queues', priority: 0, definition });

t.test('after a restart, only a queue with a message to expire opens by itself, and when that is due', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('grave');
  for (const name of ['timed', 'plain', 'drained', 'blocked']) await rig.declare(name, deadLetteringTo('grave'));
  for (const name of ['plain', 'blocked']) await rig.publish(name, ['lasting']);
  for (const name of ['timed', 'drained', 'blocked']) await rig.publish(name, [name], { expiration: '5000' });
  await (await rig.open('drained')).purge();
  await rig.settle();
  await rig.restart();
  await rig.advance(4999);
  t.strictSame(openNames(rig), []);
  await rig.advance(1);
  t.strictSame(openNames(rig).sort(), ['grave', 'timed']);
  t.strictSame(await rig.bodies('grave'), ['timed']);
  t.equal(rig.clock.pendingTimers, 0);

  await (await rig.open('blocked')).take();
  await rig.settle();
  t.strictSame(await rig.bodies('grave'), ['blocked']);
});

t.test('messages expire after a power cut too, with no client', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('grave');
  await rig.declare('q', { ...deadLetteringTo('grave'), 'x-message-ttl': 5000 });
  await rig.publish('q', ['a']);
  await rig.cutPower();
  await rig.settle();
  await rig.advance(5000);
  t.strictSame(await rig.bodies('grave'), ['a']);
});

t.test('a lower limit reaches a queue that is not open', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('grave');
  await rig.declare('q', deadLetteringTo('grave'));
  await rig.publish('q', ['aa', 'bb', 'cc']);
  await rig.restart();
  await rig.host.policies.put(policy({ 'max-length-bytes': 3 }));
  await rig.settle();
  t.strictSame(await rig.bodies('grave'), ['aa', 'bb']);
});

t.test('x-expires starts again with a use, a restart and a new policy', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('q', { 'x-expires': 1000 });
  const renewals = [
    () => rig.host.queue('q').touch(),
    () => rig.restart(),
    () => rig.host.policies.put(policy({ expires: 900 })),
  ];
  for (const renew of renewals) {
    await rig.advance(899);
    await renew();
  }
  await rig.advance(899);
  t.ok(rig.host.findQueue('q'));
  await rig.advance(1);
  t.strictSame([rig.host.findQueue('q'), rig.clock.pendingTimers], [undefined, 0]);
});

t.test('every priority level is found after a power cut, and goes with its queue', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('q', { 'x-max-priority': 200, 'x-message-ttl': 60_000 });
  for (const priority of [7, 0, 255, 7]) await rig.publish('q', [`${priority}`], { priority });
  await rig.cutPower();
  t.strictSame(await rig.bodies('q'), ['255', '7', '7', '0']);

  await rig.restart();
  const { id } = rig.host.queue('q').identity;
  await rig.host.deleteQueue(rig.host.queue('q'));
  await rig.settle();
  const { metadata, storage } = rig.store;
  const keys = [...(await metadata.list('logs')), ...(await metadata.list('amqp/priorities'))].map(({ key }) => key);
  for (const name of ['cursors', 'amqp-expiry']) {
    for (const [key] of (await storage.stateLog(name, 0)).entries()) keys.push(key);
  }
  t.strictSame(
    keys.filter((key) => key.includes(id)),
    [],
  );
});

t.test('short-lived transient queues touch no store and leave no timer', async (t) => {
  const rig = await new QueueRig().start();
  let operations = 0;
  rig.store.before = () => void operations++;
  for (let index = 0; index < 20; index++) {
    const queue = await rig.declare(`reply-${index}`, { 'x-expires': 1000, 'x-max-priority': 3 }, false);
    await rig.publish(queue.name, ['reply'], { expiration: '500', priority: 2 });
    await rig.open(queue.name);
    await rig.host.deleteQueue(queue);
  }
  await rig.settle();
  t.strictSame([operations, rig.clock.pendingTimers, rig.store.clock.pendingTimers], [0, 0, 0]);
});

t.test('a crash counts the deliveries that happened, and no others', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('grave');
  await rig.declare('q', { ...QUORUM, ...deadLetteringTo('grave'), 'x-delivery-limit': 1 });
  await rig.publish('q', ['twice', 'once', 'never']);
  const contents = await rig.open('q');
  (await contents.take()).receipt.settle('requeued');
  await contents.take();
  await contents.take();
  await rig.settle();
  for (let crashes = 0; crashes < 3; crashes++) await (await rig.start()).open('q');

  const counts = (await rig.takeAll('q')).map(({ body, headers }) => [body, headers.get('x-delivery-count')?.value]);
  t.strictSame(counts, [
    ['once', 1n],
    ['never', undefined],
  ]);
  await rig.settle();
  t.strictSame(await rig.bodies('grave'), ['twice']);
});

t.test('the lower of argument and policy is the consumer timeout', async (t) => {
  const rig = await new QueueRig().start();
  const [queue, other] = [await rig.declare('q', { 'x-consumer-timeout': 5000 }), await rig.declare('other')];
  t.strictSame([queue.consumerTimeoutMs, other.consumerTimeoutMs], [5000, undefined]);
  await rig.host.policies.put(policy({ 'consumer-timeout': 4000 }));
  t.equal(queue.consumerTimeoutMs, 4000);
});

for (const source of ['cache', 'disk']) {
  t.test(`messages taken from the ${source} stay whole while the memory of their batches is used again`, async (t) => {
    const rig = await new QueueRig().start();
    const bodiesOf = (round: number) =>
      Array.from({ length: 50 }, (_, index) => `${round}.${index}`.padEnd(2000, `${round}`));
    const rounds = Array.from({ length: 8 }, (_, round) => bodiesOf(round));
    for (const name of ['q', 'churn']) await rig.declare(name);
    for (const bodies of rounds) await rig.publish('q', bodies);
    if (source === 'disk') await rig.restart();
    const contents = await rig.open('q');
    const taken = [];
    for (let next = await contents.take(); next; next = await contents.take()) {
      taken.push(next.content);
      next.receipt.settle('acknowledged');
    }
    for (let round = 0; round < 8; round++) await rig.publish('churn', bodiesOf(9));
    t.ok(taken.map(({ body }) => body).join() === rounds.flat().join());
  });
}
