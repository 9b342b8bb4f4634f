import { kafkaConsumerPerfTest, kafkaProducerPerfTest } from '../load/kafka-tools.ts';
import {
  type KafkaShape,
  kafkaConsumeCachedBacklog,
  kafkaConsumeColdBacklog,
  kafkaConsumeTail,
  kafkaProduce,
} from '../load/kafka-workloads.ts';
import type { Durability, Workload } from '../workload.ts';
import { count, KIB, type Row, size } from './row.ts';

const CONSUMED: KafkaShape = { messageBytes: KIB, partitions: 4 };

export const KAFKA_ROWS: readonly Row[] = [
  { ...produce('os', 100, 1), ...atLeast(1), warmsUp: true },
  { ...produce('os', KIB, 1), ...atLeast(1) },
  { ...produce('os', 100, 64), ...atLeast(1) },
  { ...produce('os', KIB, 64), ...atLeast(1), warmsUp: true },
  { ...produce('fsync', 100, 1), ...atLeast(1) },
  { ...produce('fsync', KIB, 1), ...atLeast(1), warmsUp: true },
  { ...produce('fsync', 100, 64), ...atLeast(2) },
  { ...produce('fsync', KIB, 64), ...atLeast(2) },
  { ...kafka('consume, tail', 'os', CONSUMED, kafkaConsumeTail), ...atLeast(1) },
  kafka('consume, cached backlog', 'os', CONSUMED, kafkaConsumeCachedBacklog),
  { ...kafka('consume, cold backlog', 'os', CONSUMED, kafkaConsumeColdBacklog), ...atLeast(1) },
  kafka('producer-perf-test', 'os', { messageBytes: 100, partitions: 1 }, kafkaProducerPerfTest),
  kafka('consumer-perf-test', 'os', CONSUMED, kafkaConsumerPerfTest),
];

function atLeast(ratio: number): Pick<Row, 'targets'> {
  return { targets: [{ measure: 'throughput', atLeast: ratio }] };
}

function produce(durability: Durability, messageBytes: number, partitions: number): Row {
  return kafka('produce', durability, { messageBytes, partitions }, kafkaProduce);
}

function kafka(work: string, durability: Durability, shape: KafkaShape, load: (shape: KafkaShape) => Workload): Row {
  const { messageBytes, partitions } = shape;
  const name = `Kafka ${work}, ${size(messageBytes)}, ${count(partitions, 'partition')}, ${durability}`;
  return { name, protocol: 'kafka', durability, messageBytes, workload: load(shape) };
}
