import { longestSeconds, type Run, type Sample, type Workload } from '../workload.ts';
import { expectEmpty, withQueues } from './amqp-workloads.ts';
import { withTopic } from './kafka-topic.ts';
import { connectPacedAmqp } from './latency-amqp.ts';
import { describePaced, PacedFlow } from './latency-flow.ts';
import { connectPacedKafka } from './latency-kafka.ts';
import { type PacedClients, runPaced } from './latency-pacer.ts';

/** Unmeasured, on the same connections: a first message opens files, and small requests take paths of their own. */
const MAX_LEAD_IN_SECONDS = 4;

export interface PacedShape {
  messagesPerSecond: number;
  messageBytes: number;
}

export async function measurePaced(run: Run, flow: PacedFlow, clients: PacedClients): Promise<Sample> {
  // At a fixed rate the bytes come slowly, and a tail shows only once the journal has turned over.
  const seconds = longestSeconds(run.limits);
  await runPaced(flow, clients, Math.min(seconds, MAX_LEAD_IN_SECONDS));
  const sample = await run.measure(async () => {
    const result = await runPaced(flow, clients, seconds);
    console.error(`  ${describePaced(result)}`);
    return result;
  });
  await clients.close();
  return sample;
}

export function kafkaLatency({ messagesPerSecond, messageBytes }: PacedShape): Workload {
  return (run) =>
    withTopic(run, 1, (topic) => {
      const flow = new PacedFlow(messagesPerSecond, messageBytes);
      return measurePaced(run, flow, connectPacedKafka(topic, flow));
    });
}

export function amqpLatency({ messagesPerSecond, messageBytes }: PacedShape): Workload {
  return (run) =>
    withQueues(run, 1, async (queues, channel) => {
      const flow = new PacedFlow(messagesPerSecond, messageBytes);
      const sample = await measurePaced(run, flow, await connectPacedAmqp(run.endpoint, queues[0] as string, flow));
      await expectEmpty(queues, channel);
      return sample;
    });
}
