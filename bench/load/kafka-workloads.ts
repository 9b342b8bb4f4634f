import type { Run, Workload } from '../workload.ts';
import { range } from './bytes.ts';
import { readTopic } from './kafka-consumer.ts';
import { prepareProducers, produceOne } from './kafka-producer.ts';
import { EarlyArrivals, type Receipts } from './kafka-receipts.ts';
import { followTopic } from './kafka-tail.ts';
import { type Topic, withTopic, writerShares } from './kafka-topic.ts';
import { evictFromPageCache, requireColdRead } from './page-cache.ts';

const MIB = 1024 * 1024;
/** Larger than a broker's own cache is likely to be, though the operating system's will hold it. */
const CACHED_BACKLOG_BYTES = 512 * MIB;
/** It is read only once, so it has to be large enough to time. */
const COLD_BACKLOG_BYTES = 1024 * MIB;

export interface KafkaShape {
  messageBytes: number;
  partitions: number;
}

export function kafkaProduce({ messageBytes, partitions }: KafkaShape): Workload {
  return (run) =>
    withTopic(run, partitions, async (topic) => {
      const produce = prepareProducers(topic, messageBytes);
      let receipts!: Receipts;
      const sample = await run.measure(async () => {
        receipts = await produce(run.limits);
        return { messages: receipts.messages };
      });
      await readTopic(topic, receipts.startReading());
      return sample;
    });
}

/** Consumers wait at the end of the log while producers write flat out. A message counts once it is delivered. */
export function kafkaConsumeTail({ messageBytes, partitions }: KafkaShape): Workload {
  return (run) =>
    withTopic(run, partitions, async (topic) => {
      const produce = prepareProducers(topic, messageBytes);
      const arrivals = new EarlyArrivals();
      let receipts!: Receipts;
      const sample = await run.measure(async () => {
        const produced = produce(run.limits);
        [receipts] = await Promise.all([produced, followTopic(topic, arrivals, produced)]);
        return { messages: receipts.messages };
      });
      arrivals.verify(receipts.startReading());
      return sample;
    });
}

export function kafkaConsumeCachedBacklog({ messageBytes, partitions }: KafkaShape): Workload {
  return (run) =>
    withTopic(run, partitions, async (topic) => {
      const receipts = await fillBacklog(run, topic, messageBytes, CACHED_BACKLOG_BYTES);
      return run.measure(async () => {
        const deadlineMs = performance.now() + run.limits.seconds * 1000;
        let messages = 0;
        do {
          await readTopic(topic, receipts.startReading());
          messages += receipts.messages;
        } while (performance.now() < deadlineMs);
        return { messages };
      });
    });
}

export function kafkaConsumeColdBacklog({ messageBytes, partitions }: KafkaShape): Workload {
  return (run) =>
    withTopic(run, partitions, async (topic) => {
      const receipts = await fillBacklog(run, topic, messageBytes, COLD_BACKLOG_BYTES);
      await evictFromPageCache(run.dataDir);
      const sample = await run.measure(async () => {
        await readTopic(topic, receipts.startReading());
        return { messages: receipts.messages };
      });
      requireColdRead(sample.diskReadBytes, receipts.messages * messageBytes);
      return sample;
    });
}

export function fillBacklog({ limits }: Run, topic: Topic, messageBytes: number, bytes: number): Promise<Receipts> {
  const backlog = { seconds: Number.POSITIVE_INFINITY, maxBytes: Math.min(bytes, limits.maxBytes) };
  // Filling is not measured, and goes fastest when each request carries a batch for every partition.
  const shares = writerShares(topic).map(() => range(topic.partitionCount));
  return prepareProducers(topic, messageBytes, shares)(backlog);
}

/** Creates a topic, sends one message, and returns the time of its acknowledgement. */
export function firstKafkaAcknowledgementMs(endpoint: string, messageBytes: number): Promise<number> {
  return withTopic({ endpoint, declaration: {} }, 1, (topic) => produceOne(topic, messageBytes).then(Date.now));
}
