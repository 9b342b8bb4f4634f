import type { ConfirmChannel } from 'amqplib';
import type { Run, Sample, Workload } from '../workload.ts';
import { connectEnds, rawConsumer, rawPublisher } from './amqp-clients.ts';
import { Flow } from './amqp-flow.ts';
import { expectEmpty, measureFlows, withQueues } from './amqp-workloads.ts';
import { type Topic, withTopic } from './kafka-topic.ts';
import { recordsPerBatch } from './kafka-wire.ts';
import { kafkaBatchProducer, kafkaTailConsumer } from './together-clients.ts';

/**
 * AMQP publishers reach the topic through a stream. A classic queue takes the same path, but with no AMQP consumer it
 * would keep the topic's retention from ever deleting anything.
 */
export function amqpInKafkaOut(messageBytes: number): Workload {
  return (run) =>
    withJoinedQueue(run, 'stream', async (topic, queues) => {
      const flow = new Flow(1, messageBytes);
      const publisher = rawPublisher(run.endpoint, queues, flow);
      const clients = await connectEnds(flow, publisher, [kafkaTailConsumer(topic, flow)]);
      return measureFlows(run, [{ flow, clients }]);
    });
}

export function kafkaInAmqpOut(messageBytes: number): Workload {
  return (run) =>
    withJoinedQueue(run, 'classic', async (topic, queues, channel) => {
      const flow = new Flow(1, messageBytes, { messagesPerSend: recordsPerBatch(messageBytes) });
      const consumer = rawConsumer(run.endpoint, queues, flow);
      const clients = await connectEnds(flow, kafkaBatchProducer(topic, flow), [consumer]);
      const sample = await measureFlows(run, [{ flow, clients }]);
      await expectEmpty(queues, channel);
      return sample;
    });
}

function withJoinedQueue(
  { endpoint, endpoints }: Run,
  type: string,
  use: (topic: Topic, queues: string[], channel: ConfirmChannel) => Promise<Sample>,
): Promise<Sample> {
  if (endpoints.kafka === undefined) throw new Error('This row needs a broker that serves both Kafka and AMQP');
  return withTopic({ endpoint: endpoints.kafka, declaration: {} }, 1, (topic) => {
    const declaration = { queueArguments: { 'x-queue-type': type, 'x-topic': topic.name } };
    return withQueues({ endpoint, declaration }, 1, (queues, channel) => use(topic, queues, channel));
  });
}
