import t from 'tap';
import { InProcessCluster } from '../test-support/in-process-cluster.ts';
import { attachTestBroker } from './index.ts';
import { amqpFor, consumerFor, PATIENT, textsOf } from './test-support/clients.ts';

t.test('a cluster can be seeded and watched through any broker, and refuses what one broker cannot do', async (t) => {
  const cluster = await InProcessCluster.start(2, { profile: 'test' });
  t.teardown(() => cluster.stop());
  const [first, second] = await Promise.all(cluster.members.map(({ endpoints }) => attachTestBroker(endpoints.http)));
  await first.topic('t').create({ partitions: 6 });
  await first.topic('t').seed([0, 1, 2, 3, 4, 5].map((partition) => ({ partition, value: String(partition) })));
  t.equal(textsOf(await second.topic('t').waitForMessages(6, PATIENT)).join(''), '012345');
  await first.queue('q').create();
  await second.queue('q').seed(['job']);
  t.same(textsOf(await first.queue('q').messages()), ['job']);
  await consumerFor(t, first, 'g', { topic: 't', fromBeginning: true });
  for (const broker of [first, second]) await t.resolves(broker.group('g').waitUntilCaughtUp(PATIENT));

  const owner = await attachTestBroker(cluster.ownerOf('amqp:/').endpoints.http);
  await owner.fault({ effect: 'nack' });
  await t.rejects((await amqpFor(t, owner)).send('q', 'nacked'), /nacked/);

  const group = first.group('g');
  for (const call of [first.reset, first.crash, first.restart, group.rebalance, group.waitUntilFetching]) {
    await t.rejects(call(), { code: 'unsupported', message: /without --zookeeper/ });
  }
  await t.rejects(first.clock.advance('1s'), { code: 'unsupported' });
  await t.rejects(first.fault({ effect: 'crash' }), { code: 'unsupported' });
});
