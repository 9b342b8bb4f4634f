import { connectAmqplibPair, connectRawPair } from '../load/amqp-clients.ts';
import { amqpPerfTest } from '../load/amqp-perf-test.ts';
import { type AmqpShape, amqpFanOut, amqpFlow } from '../load/amqp-workloads.ts';
import type { Durability, Workload } from '../workload.ts';
import { count, KIB, type Row, size, type Target } from './row.ts';

const FLOW_TARGETS: Record<Durability, Target[]> = {
  os: [
    { measure: 'throughput', atLeast: 5 },
    { measure: 'cpu', atMost: 0.2 },
  ],
  fsync: [{ measure: 'throughput', atLeast: 5 }],
};

export const AMQP_ROWS: readonly Row[] = [
  ...flowRows('os'),
  fanOutRow(100),
  fanOutRow(KIB),
  amqp('amqplib', 'os', { messageBytes: 100, queues: 1 }, (shape) => amqpFlow(shape, connectAmqplibPair)),
  amqp('PerfTest', 'os', { messageBytes: KIB, queues: 1 }, amqpPerfTest),
  ...flowRows('fsync'),
];

export function flowRow(durability: Durability, shape: AmqpShape): Row {
  const row = amqp('flow', durability, shape, () => amqpFlow(shape, connectRawPair));
  return { ...row, targets: FLOW_TARGETS[durability] };
}

function flowRows(durability: Durability): Row[] {
  return [
    { ...flowRow(durability, { messageBytes: 100, queues: 1 }), warmsUp: true },
    flowRow(durability, { messageBytes: KIB, queues: 1 }),
    flowRow(durability, { messageBytes: 100, queues: 100 }),
    flowRow(durability, { messageBytes: KIB, queues: 100 }),
  ];
}

function fanOutRow(messageBytes: number): Row {
  const row = amqp('fan-out', 'os', { messageBytes, queues: 20 }, amqpFanOut);
  return { ...row, targets: [{ measure: 'throughput', atLeast: 2 }] };
}

function amqp(work: string, durability: Durability, shape: AmqpShape, load: (shape: AmqpShape) => Workload): Row {
  const { messageBytes, queues } = shape;
  const name = `AMQP ${work}, ${size(messageBytes)}, ${count(queues, 'queue')}, ${durability}`;
  return { name, protocol: 'amqp', durability, messageBytes, workload: load(shape) };
}
