import { type ConnectPair, connectAmqplibPair, connectRawPair } from '../load/amqp-clients.ts';
import { type AmqpShape, amqpFlow } from '../load/amqp-workloads.ts';
import type { Durability } from '../workload.ts';
import { count, KIB, type Row, size } from './row.ts';

export const AMQP_ROWS: readonly Row[] = [
  { ...amqp('flow', 'os', { messageBytes: 100, queues: 1 }, connectRawPair), warmsUp: true },
  amqp('flow', 'os', { messageBytes: KIB, queues: 1 }, connectRawPair),
  amqp('flow', 'os', { messageBytes: 100, queues: 100 }, connectRawPair),
  { ...amqp('flow', 'fsync', { messageBytes: 100, queues: 1 }, connectRawPair), warmsUp: true },
  amqp('flow', 'fsync', { messageBytes: KIB, queues: 1 }, connectRawPair),
  amqp('amqplib', 'os', { messageBytes: 100, queues: 1 }, connectAmqplibPair),
];

function amqp(work: string, durability: Durability, shape: AmqpShape, clients: ConnectPair): Row {
  const { messageBytes, queues } = shape;
  const name = `AMQP ${work}, ${size(messageBytes)}, ${count(queues, 'queue')}, ${durability}`;
  return { name, protocol: 'amqp', durability, messageBytes, workload: amqpFlow(shape, clients) };
}
