import { amqpInKafkaOut, kafkaInAmqpOut } from '../load/together-workloads.ts';
import type { Workload } from '../workload.ts';
import { flowRow } from './amqp.ts';
import { KIB, type Row, size } from './row.ts';

export const TOGETHER_ROWS: readonly Row[] = [
  { ...crossing('AMQP in, Kafka out', 100, amqpInKafkaOut), warmsUp: true },
  crossing('AMQP in, Kafka out', KIB, amqpInKafkaOut),
  { ...crossing('Kafka in, AMQP out', 100, kafkaInAmqpOut), warmsUp: true },
  crossing('Kafka in, AMQP out', KIB, kafkaInAmqpOut),
];

function crossing(work: string, messageBytes: number, load: (messageBytes: number) => Workload): Row {
  return {
    name: `${work}, ${size(messageBytes)}, os`,
    protocol: 'amqp',
    durability: 'os',
    messageBytes,
    workload: load(messageBytes),
    baseline: flowRow('os', { messageBytes, queues: 1 }).name,
    targets: [{ measure: 'throughput', atLeast: 0.7 }],
  };
}
