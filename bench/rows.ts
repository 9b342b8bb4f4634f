import { type ConnectPair, connectAmqplibPair, connectRawPair } from './load/amqp-clients.ts';
import { type AmqpShape, amqpFlow } from './load/amqp-workloads.ts';
import { type KafkaShape, kafkaConsumeBacklog, kafkaPerfTest, kafkaProduce } from './load/kafka-workloads.ts';
import type { Declaration, Durability, Protocol, Workload } from './workload.ts';

export interface Row {
  /** Shown in the tables, and matched by `--only`. */
  name: string;
  protocol: Protocol;
  durability: Durability;
  messageBytes: number;
  workload: Workload;
  /** Also run, unmeasured, on each newly started broker, whichever rows were chosen. */
  warmsUp?: true;
}

/** How each peer is asked for each of Headrace's durabilities. */
export const PEER_DURABILITY: Record<Protocol, Record<Durability, Declaration & { label: string }>> = {
  kafka: {
    os: { label: 'defaults' },
    fsync: { label: '`flush.messages=1`', topicConfig: { 'flush.messages': '1' } },
  },
  amqp: {
    os: { label: 'classic queues', queueArguments: { 'x-queue-type': 'classic' } },
    fsync: { label: 'quorum queues', queueArguments: { 'x-queue-type': 'quorum' } },
  },
};

const KIB = 1024;

export const ROWS: readonly Row[] = [
  { ...kafka('produce', 'os', { messageBytes: 100, partitions: 1 }, kafkaProduce), warmsUp: true },
  kafka('produce', 'os', { messageBytes: KIB, partitions: 1 }, kafkaProduce),
  kafka('produce', 'os', { messageBytes: 100, partitions: 64 }, kafkaProduce),
  { ...kafka('produce', 'os', { messageBytes: KIB, partitions: 64 }, kafkaProduce), warmsUp: true },
  { ...kafka('produce', 'fsync', { messageBytes: KIB, partitions: 1 }, kafkaProduce), warmsUp: true },
  kafka('produce', 'fsync', { messageBytes: KIB, partitions: 64 }, kafkaProduce),
  kafka('consume', 'os', { messageBytes: KIB, partitions: 4 }, kafkaConsumeBacklog),
  kafka('producer-perf-test', 'os', { messageBytes: 100, partitions: 1 }, kafkaPerfTest),

  { ...amqp('flow', 'os', { messageBytes: 100, queues: 1 }, connectRawPair), warmsUp: true },
  amqp('flow', 'os', { messageBytes: KIB, queues: 1 }, connectRawPair),
  amqp('flow', 'os', { messageBytes: 100, queues: 100 }, connectRawPair),
  { ...amqp('flow', 'fsync', { messageBytes: 100, queues: 1 }, connectRawPair), warmsUp: true },
  amqp('flow', 'fsync', { messageBytes: KIB, queues: 1 }, connectRawPair),
  amqp('amqplib', 'os', { messageBytes: 100, queues: 1 }, connectAmqplibPair),
];

function kafka(work: string, durability: Durability, shape: KafkaShape, load: (shape: KafkaShape) => Workload): Row {
  const { messageBytes, partitions } = shape;
  const name = `Kafka ${work}, ${size(messageBytes)}, ${count(partitions, 'partition')}, ${durability}`;
  return { name, protocol: 'kafka', durability, messageBytes, workload: load(shape) };
}

function amqp(work: string, durability: Durability, shape: AmqpShape, clients: ConnectPair): Row {
  const { messageBytes, queues } = shape;
  const name = `AMQP ${work}, ${size(messageBytes)}, ${count(queues, 'queue')}, ${durability}`;
  return { name, protocol: 'amqp', durability, messageBytes, workload: amqpFlow(shape, clients) };
}

function size(bytes: number): string {
  return bytes % KIB === 0 ? `${bytes / KIB} KiB` : `${bytes} B`;
}

function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
