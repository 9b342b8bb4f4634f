import t from 'tap';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { MAX_LEFT_TOPICS } from '../limits.ts';
import { deadLetteringTo, QueueRig } from '../test-support/queue-rig.ts';

const putPolicy = (rig, topic) => rig.host.policies.put({ name: 'joins', pattern: '^q$', definition: { topic } });

function subscriptionCount({ topics, subscriptions }) {
  return topics.all().flatMap((topic) => [0, 1].flatMap((partition) => subscriptions.list(topic, partition))).length;
}

/** Runs `work` on a new rig again and again, with the power cut one use of the store later each time. */
async function cutAtEveryStep(prepare, work, check) {
  for (let operations = 0, wasCutShort = true; wasCutShort; operations++) {
    const rig = await new QueueRig().start();
    const state = await prepare(rig);
    await rig.settle();
    let left = operations;
    const reached = new Promise((resolve) => {
      rig.store.before = () => (left-- > 0 ? undefined : new Promise(() => resolve(true)));
    });
    wasCutShort = await Promise.race([reached, work(rig, state).then(() => false)]);
    rig.store.before = () => undefined;
    await rig.cutPower();
    await rig.settle();
    await check(rig, state, `after ${operations} operations`);
  }
}

t.test('whenever the power is cut in joining, moving or leaving, what was confirmed reaches the queue', async (t) => {
  await cutAtEveryStep(
    async (rig) => {
      await rig.declare('q');
      return [];
    },
    async (rig, confirmed) => {
      const { host } = rig;
      const changes = [() => putPolicy(rig, 'one'), () => putPolicy(rig, 'two'), () => host.policies.delete('joins')];
      for (const [index, change] of changes.entries()) {
        await change();
        const [failure] = await rig.publish('q', [`${index}`]);
        if (!failure) confirmed.push(`${index}`);
      }
    },
    async (rig, confirmed, when) => {
      const taken = await rig.takeAll('q');
      for (const { receipt } of taken) receipt.settle('acknowledged');
      await rig.settle();
      const found = {
        bodies: taken.slice(0, confirmed.length).map(({ body }) => body),
        subscriptions: subscriptionCount(rig),
      };
      t.same(found, { bodies: confirmed, subscriptions: rig.host.policies.get('joins') ? 2 : 0 }, when);
    },
  );
});

t.test('whenever the power is cut in a deletion, subscriptions last exactly as long as their queue', async (t) => {
  for (const remove of [({ host }) => host.deleteQueue(host.queue('q')), ({ hosts }) => hosts.delete('/')]) {
    await cutAtEveryStep(
      async (rig) => {
        await rig.declare('q', { 'x-topic': 'kept' });
        await rig.publish('q', ['message']);
      },
      remove,
      async (rig, _, when) => {
        const isLeft = rig.host.findQueue('q') !== undefined;
        const links = await rig.store.metadata.list(metadataKey('amqp', 'joins', '/'));
        const found = [
          subscriptionCount(rig),
          links.length,
          isLeft ? await rig.bodies('q') : [],
          rig.topics.all().length,
        ];
        t.same(found, isLeft ? [2, 1, ['message'], 1] : [0, 0, [], 1], when);
      },
    );
  }
});

t.test('a queue can be owed messages by only so many topics', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('q');
  for (let index = 0; index < MAX_LEFT_TOPICS; index++) {
    await putPolicy(rig, `topic-${index}`);
    await rig.publish('q', ['message']);
  }
  await t.rejects(putPolicy(rig, 'another'), /too many topics that it has left/);
  t.equal(await (await rig.open('q')).purge(), MAX_LEFT_TOPICS);
  await rig.settle();
  t.equal(subscriptionCount(rig), 2);
  await t.resolves(putPolicy(rig, 'another'));
});

t.test('a restart keeps what was acknowledged, and marks only what was delivered', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('q', { 'x-topic': 'topic' });
  await rig.publish('q', ['acknowledged', 'held', 'ready']);
  const contents = await rig.open('q');
  (await contents.take()).receipt.settle('acknowledged');
  await contents.take();
  await rig.restart();
  t.same(
    (await rig.takeAll('q')).map(({ body, redelivered }) => `${body} ${redelivered}`),
    ['held true', 'ready false'],
  );
});

t.test('a transient queue has no subscription', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('q', { 'x-topic': 'topic' }, false);
  await rig.publish('q', ['message']);
  t.same([await rig.bodies('q'), subscriptionCount(rig)], [['message'], 0]);
});

t.test('messages in a topic expire after a crash, though no client opens the queue', async (t) => {
  const rig = await new QueueRig().start();
  await rig.declare('dead');
  await rig.declare('q', { 'x-topic': 'topic', ...deadLetteringTo('dead') });
  await rig.publish('q', ['message'], { expiration: '1000' });
  await rig.cutPower();
  await rig.advance(999);
  t.same(await rig.bodies('dead'), []);
  await rig.advance(1);
  t.same(await rig.bodies('dead'), ['message']);
});

t.test('a join that cannot be stored confirms nothing, and is made once the store works again', async (t) => {
  const rig = await new QueueRig().start();
  rig.subscriptions.open = () => Promise.reject(new Error('no room'));
  await t.rejects(rig.declare('q', { 'x-topic': 'topic' }), /no room/);
  t.match(await rig.publish('q', ['refused']), [{ message: 'no room' }]);
  Reflect.deleteProperty(rig.subscriptions, 'open');
  t.same(await rig.publish('q', ['kept']), [undefined]);
  t.same(await rig.bodies('q'), ['kept']);
});
