import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { installKafka, kafkaToolCommand } from '../../compat-tests/peers/kafka.ts';
import type { Work, Workload } from '../workload.ts';
import { ArrivalError } from './arrivals.ts';
import { readTopic } from './kafka-consumer.ts';
import { prepareProducers, produceOne } from './kafka-producer.ts';
import type { ReadCheck, Receipts } from './kafka-receipts.ts';
import { type Topic, withTopic } from './kafka-topic.ts';
import { BatchField } from './kafka-wire.ts';

/** Larger than a broker's own cache is likely to be, though the operating system's will hold it. */
const BACKLOG_BYTES = 512 * 1024 * 1024;
/** The tool runs for a count, not a time, so `--seconds` is turned into a count at about the rate it reaches. */
const PERF_TEST_RECORDS_PER_SECOND = 250_000;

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

export function kafkaConsumeBacklog({ messageBytes, partitions }: KafkaShape): Workload {
  return (run) =>
    withTopic(run, partitions, async (topic) => {
      const backlog = { seconds: Number.POSITIVE_INFINITY, maxBytes: Math.min(BACKLOG_BYTES, run.limits.maxBytes) };
      const receipts = await prepareProducers(topic, messageBytes)(backlog);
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

/** Kafka's own `kafka-producer-perf-test`, with the Java producer's defaults. */
export function kafkaPerfTest({ messageBytes, partitions }: KafkaShape): Workload {
  return async (run) => {
    await installKafka();
    const { seconds, maxBytes } = run.limits;
    const records = Math.ceil(Math.min(seconds * PERF_TEST_RECORDS_PER_SECOND, maxBytes / messageBytes));
    return withTopic(run, partitions, async (topic) => {
      const sample = await run.measure(() => runPerfTest(topic, records, messageBytes, run.signal));
      await readTopic(topic, expectRecords(records));
      return sample;
    });
  };
}

async function runPerfTest(topic: Topic, records: number, recordBytes: number, signal: AbortSignal): Promise<Work> {
  const flags = {
    'bootstrap-server': topic.endpoint,
    topic: topic.name,
    'num-records': records,
    'record-size': recordBytes,
    throughput: -1,
  };
  const toolArgs = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, String(value)]);
  const { command, args } = kafkaToolCommand('org.apache.kafka.tools.ProducerPerformance', toolArgs);
  const { stdout, stderr } = await promisify(execFile)(command, args, { signal, killSignal: 'SIGKILL' });
  // Only the closing line has percentiles.
  const rate = /^\d+ records sent, ([\d.]+) records\/sec.*99\.9th/m.exec(stdout)?.[1];
  if (rate === undefined) throw new Error(`kafka-producer-perf-test printed no result\n${stdout}${stderr}`);
  return { messages: records, reportedSeconds: records / Number(rate) };
}

/** The tool keeps no copy of what it sent, so its records can only be counted. */
function expectRecords(sent: number): ReadCheck {
  let arrived = 0;
  return {
    onBatch: (_partition, batch) => {
      arrived += batch.readInt32BE(BatchField.recordCount);
    },
    verify: () => {
      if (arrived !== sent) throw new ArrivalError(`${sent} records were sent and ${arrived} arrived`);
    },
  };
}

/** Creates a topic, sends one message, and returns the time of its acknowledgement. */
export function firstKafkaAcknowledgementMs(endpoint: string, messageBytes: number): Promise<number> {
  return withTopic({ endpoint, declaration: {} }, 1, (topic) => produceOne(topic, messageBytes).then(Date.now));
}
