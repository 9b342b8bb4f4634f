import { type KafkaShape, kafkaConsumeBacklog, kafkaPerfTest, kafkaProduce } from '../load/kafka-workloads.ts';
import type { Durability, Workload } from '../workload.ts';
import { count, KIB, type Row, size } from './row.ts';

export const KAFKA_ROWS: readonly Row[] = [
  { ...kafka('produce', 'os', { messageBytes: 100, partitions: 1 }, kafkaProduce), warmsUp: true },
  kafka('produce', 'os', { messageBytes: KIB, partitions: 1 }, kafkaProduce),
  kafka('produce', 'os', { messageBytes: 100, partitions: 64 }, kafkaProduce),
  { ...kafka('produce', 'os', { messageBytes: KIB, partitions: 64 }, kafkaProduce), warmsUp: true },
  { ...kafka('produce', 'fsync', { messageBytes: KIB, partitions: 1 }, kafkaProduce), warmsUp: true },
  kafka('produce', 'fsync', { messageBytes: KIB, partitions: 64 }, kafkaProduce),
  kafka('consume', 'os', { messageBytes: KIB, partitions: 4 }, kafkaConsumeBacklog),
  kafka('producer-perf-test', 'os', { messageBytes: 100, partitions: 1 }, kafkaPerfTest),
];

function kafka(work: string, durability: Durability, shape: KafkaShape, load: (shape: KafkaShape) => Workload): Row {
  const { messageBytes, partitions } = shape;
  const name = `Kafka ${work}, ${size(messageBytes)}, ${count(partitions, 'partition')}, ${durability}`;
  return { name, protocol: 'kafka', durability, messageBytes, workload: load(shape) };
}
