// Kafka's own benchmark tools, with the Java clients' defaults. They confirm what the light generators find.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { installKafka, kafkaToolCommand } from '../../compat-tests/peers/kafka.ts';
import type { Work, Workload } from '../workload.ts';
import { ArrivalError } from './arrivals.ts';
import { readTopic } from './kafka-consumer.ts';
import type { ReadCheck } from './kafka-receipts.ts';
import { type Topic, withTopic } from './kafka-topic.ts';
import { BatchField } from './kafka-wire.ts';
import { fillBacklog, type KafkaShape } from './kafka-workloads.ts';

/** The producer runs for a count, not a time, so `--seconds` is turned into a count at about the rate it reaches. */
const PRODUCED_RECORDS_PER_SECOND = 250_000;
const CONSUMED_BYTES = 1024 * 1024 * 1024;

export function kafkaProducerPerfTest({ messageBytes, partitions }: KafkaShape): Workload {
  return async (run) => {
    await installKafka();
    const { seconds, maxBytes } = run.limits;
    const records = Math.ceil(Math.min(seconds * PRODUCED_RECORDS_PER_SECOND, maxBytes / messageBytes));
    const flags = { 'num-records': records, 'record-size': messageBytes, throughput: -1 };
    return withTopic(run, partitions, async (topic) => {
      const sample = await run.measure(async () =>
        parseProducerOutput(await runTool('ProducerPerformance', topic, flags, run.signal), records),
      );
      await readTopic(topic, expectRecords(records));
      return sample;
    });
  };
}

export function kafkaConsumerPerfTest({ messageBytes, partitions }: KafkaShape): Workload {
  return async (run) => {
    await installKafka();
    return withTopic(run, partitions, async (topic) => {
      const { messages } = await fillBacklog(run, topic, messageBytes, CONSUMED_BYTES);
      const flags = { 'num-records': messages, group: topic.name };
      return run.measure(async () =>
        parseConsumerOutput(await runTool('ConsumerPerformance', topic, flags, run.signal), messages),
      );
    });
  };
}

async function runTool(
  tool: string,
  topic: Topic,
  flags: Record<string, string | number>,
  signal: AbortSignal,
): Promise<string> {
  const allFlags = Object.entries({ 'bootstrap-server': topic.endpoint, topic: topic.name, ...flags });
  const toolArgs = allFlags.flatMap(([flag, value]) => [`--${flag}`, String(value)]);
  const { command, args } = kafkaToolCommand(`org.apache.kafka.tools.${tool}`, toolArgs);
  const { stdout, stderr } = await promisify(execFile)(command, args, { signal, killSignal: 'SIGKILL' });
  return stdout + stderr;
}

function parseProducerOutput(output: string, records: number): Work {
  // Only the closing line has percentiles.
  const rate = /^\d+ records sent, ([\d.]+) records\/sec.*99\.9th/m.exec(output)?.[1];
  if (rate === undefined) throw new Error(`kafka-producer-perf-test printed no result\n${output}`);
  return { messages: records, reportedSeconds: records / Number(rate) };
}

/** The time is the tool's fetch time, which leaves out joining the group. */
export function parseConsumerOutput(output: string, records: number): Work {
  const [names, values] = [/^start\.time, .*/m, /^\d{4}-\d\d-\d\d .*/m].map((line) =>
    line.exec(output)?.[0].split(', '),
  );
  const column = (name: string): number => Number(values?.[names?.indexOf(name) ?? -1]);
  const [arrived, fetchMs] = [column('data.consumed.in.nMsg'), column('fetch.time.ms')];
  if (!(fetchMs > 0)) throw new Error(`kafka-consumer-perf-test printed no result\n${output}`);
  requireCount(records, arrived);
  return { messages: records, reportedSeconds: fetchMs / 1000 };
}

/** The tool keeps no copy of what it sent, so its records can only be counted. */
function expectRecords(sent: number): ReadCheck {
  let arrived = 0;
  return {
    onBatch: (_partition, batch) => {
      arrived += batch.readInt32BE(BatchField.recordCount);
    },
    verify: () => requireCount(sent, arrived),
  };
}

function requireCount(sent: number, arrived: number): void {
  if (arrived !== sent) throw new ArrivalError(`${sent} records were sent and ${arrived} arrived`);
}
