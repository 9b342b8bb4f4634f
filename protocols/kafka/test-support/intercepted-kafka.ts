import kafkajs from 'kafkajs';
import { startKafkaBroker } from './kafka-broker.ts';
import { KafkaSession } from './kafka-fixture.ts';

/** A broker under the test profile, with the ways to reach it. `once` sets a fault for the next request of a type. */
export async function interceptedKafka(t, overrides = {}) {
  const seen = [];
  const faults = new Map();
  const interceptor = (request) => {
    seen.push(request);
    const fault = faults.get(request.type);
    faults.delete(request.type);
    return fault;
  };
  const broker = await startKafkaBroker({}, { ...overrides, interceptor });
  const closers = [];
  t.teardown(async () => {
    await Promise.all(closers.map((close) => close()));
    await broker.stop();
  });
  const retry = { initialRetryTime: 5, maxRetryTime: 50, retries: 20 };
  const client = new kafkajs.Kafka({ brokers: [broker.endpoint], logLevel: kafkajs.logLevel.NOTHING, retry });
  const connected = async (made) => {
    closers.push(() => made.disconnect());
    await made.connect();
    return made;
  };
  return {
    ...broker,
    seen,
    controls: await broker.running.testControls(),
    once: (type, fault) => faults.set(type, fault),
    producer: (options = {}) =>
      connected(client.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...options })),
    consumer: (groupId) => connected(client.consumer({ groupId, heartbeatInterval: 50, retry })),
    async session() {
      const session = await KafkaSession.connect(broker.endpoint);
      closers.push(() => session.client.close());
      return session;
    },
  };
}
