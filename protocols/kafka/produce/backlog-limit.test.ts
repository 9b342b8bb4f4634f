import t from 'tap';
import { ErrorCode } from '../error-codes.ts';
import { startKafkaBroker } from '../test-support/kafka-broker.ts';
import { batchOf, fromProducer, KafkaSession } from '../test-support/kafka-fixture.ts';

t.test('a producer is refused, with the reason, while a subscription is over the backlog limit', async (t) => {
  const { endpoint, view, lines, stop } = await startKafkaBroker({ backlogLimit: '1MiB' });
  t.teardown(stop);
  const kafka = await KafkaSession.connect(endpoint);
  const topic = await kafka.createTopic();
  const identity = { owner: 'test', name: 'slow' };
  const backlog = await view.subscriptions.open(view.topics.get(topic.name), 0, identity, 'earliest');
  const produce = () => kafka.produce(topic, batchOf('x'.repeat(600_000)));
  t.has([await produce(), await produce()], [{ baseOffset: 0 }, { baseOffset: 1 }]);

  t.match(await produce(), { errorCode: ErrorCode.KafkaStorageError, errorMessage: /backlog limit/ });
  t.match(lines, [{ level: 'warn', fields: { topic: topic.name, partition: 0, cause: /backlog limit/ } }]);
  const numbered = (sequence) => kafka.produce(topic, fromProducer(batchOf('x'), 7, sequence));
  t.has(await numbered(0), { errorCode: ErrorCode.KafkaStorageError });
  backlog.acknowledgeRange(0, 1);
  t.has(await numbered(1), { errorCode: ErrorCode.NotEnoughReplicas }, 'a refused first batch is not overtaken');
  t.has([await numbered(0), await numbered(1)], [{ baseOffset: 2 }, { baseOffset: 3 }]);
  t.has(await produce(), { errorCode: ErrorCode.None, baseOffset: 4 });
});
