import t from 'tap';
import { background } from '../../../storage/background-pacer.ts';
import { startKafkaBroker } from '../test-support/kafka-broker.ts';
import { batchesIn, batchOf, KafkaSession } from '../test-support/kafka-fixture.ts';

t.test("a read from the store takes a share of the background's rate, unless it reaches the log's end", async (t) => {
  const broker = await startKafkaBroker();
  const kafka = await KafkaSession.connect(broker.endpoint);
  t.teardown(() => kafka.client.close().then(broker.stop));
  const batch = batchOf('x'.repeat(1000));
  const name = await kafka.createTopic({ numPartitions: 1 });
  for (let count = 0; count < 3; count++) await kafka.produce(name, batch);
  const { topics } = broker.view;
  const topic = topics.list()[0];
  (await topics.log(topic, 0)).uncacheBefore(Number.POSITIVE_INFINITY);
  const shares = t.capture(background, 'share');
  const fetch = async (partitionMaxBytes) => {
    const [{ records }] = await kafka.fetchAll(name, [{ partitionMaxBytes }]);
    return [batchesIn(records).length, shares().map(({ args }) => args[0])];
  };
  t.same(await fetch(2 * batch.length), [2, [2 * batch.length]]);
  t.same(await fetch(3 * batch.length), [3, []]);
});
