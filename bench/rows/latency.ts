import { amqpLatency, kafkaLatency, type PacedShape } from '../load/latency-workloads.ts';
import type { Durability, Protocol } from '../workload.ts';
import { KIB, type Row, size } from './row.ts';

export const LIVE_TRAFFIC: PacedShape = { messagesPerSecond: 10_000, messageBytes: KIB };

export const LATENCY_ROWS: readonly Row[] = [
  latency('kafka', 'os'),
  latency('kafka', 'fsync'),
  latency('amqp', 'os'),
  latency('amqp', 'fsync'),
];

function latency(protocol: Protocol, durability: Durability): Row {
  const { messagesPerSecond, messageBytes } = LIVE_TRAFFIC;
  const [title, load] = protocol === 'kafka' ? ['Kafka', kafkaLatency] : ['AMQP', amqpLatency];
  return {
    name: `${title} latency, ${size(messageBytes)}, ${messagesPerSecond.toLocaleString('en-US')}/s, ${durability}`,
    protocol,
    durability,
    messageBytes,
    workload: load(LIVE_TRAFFIC),
    targets: [{ measure: 'p99', atMost: 1 }],
  };
}
