import kafkajs from 'kafkajs';
import type { Counts } from '../checker/check.ts';
import { amqpWorkload } from './amqp.ts';
import { kafkaWorkload } from './kafka.ts';
import { nativeWorkload } from './native.ts';
import { PARTITIONS, type Setting, type StartWorkload, type Workload } from './workload.ts';

const MESSAGES_PER_FAULT = 20;

export const WORKLOADS = {
  kafka: kafkaWorkload('idempotent'),
  transactions: kafkaWorkload('transactional'),
  queue: amqpWorkload('classic'),
  joined: amqpWorkload('joined'),
  native: nativeWorkload,
} satisfies Record<string, StartWorkload>;

export type WorkloadName = keyof typeof WORKLOADS;
export const WORKLOAD_NAMES = Object.keys(WORKLOADS) as WorkloadName[];

/** The successes without which a fault has tested too little. */
const REQUIRED_PER_FAULT: Record<WorkloadName, Counts> = {
  kafka: {
    'kafka write': MESSAGES_PER_FAULT,
    'kafka read': MESSAGES_PER_FAULT,
    'kafka store-offset': 1,
    'kafka load-offset': 1,
  },
  transactions: { commit: 2, abort: 1, 'transactions read': PARTITIONS, 'transactions load-offset': 1 },
  queue: { 'queue publish': MESSAGES_PER_FAULT, 'queue ack': MESSAGES_PER_FAULT },
  joined: { 'joined publish': MESSAGES_PER_FAULT, 'joined ack': MESSAGES_PER_FAULT },
  native: { 'native write': MESSAGES_PER_FAULT, 'native read': MESSAGES_PER_FAULT },
};

export function requiredSuccesses(names: readonly WorkloadName[], faultCount: number): Counts {
  const perFault = names.flatMap((name) => Object.entries(REQUIRED_PER_FAULT[name]));
  return Object.fromEntries(perFault.map(([label, count]) => [label, count * faultCount]));
}

export async function createTopics(brokers: readonly string[], names: readonly string[]): Promise<void> {
  const admin = new kafkajs.Kafka({ brokers: [...brokers], logLevel: kafkajs.logLevel.NOTHING }).admin();
  try {
    await admin.connect();
    await admin.createTopics({ topics: names.map((topic) => ({ topic, numPartitions: PARTITIONS })), timeout: 30_000 });
  } finally {
    await admin.disconnect();
  }
}

/** The named workloads as one. Their topics must exist. */
export async function startWorkloads(names: readonly WorkloadName[], setting: Setting): Promise<Workload> {
  const started: Workload[] = [];
  const abandon = async (): Promise<void> => void (await Promise.all(started.map((one) => one.abandon())));
  try {
    for (const name of names) started.push(await WORKLOADS[name](name, setting));
  } catch (error) {
    await abandon();
    throw error;
  }
  const failed = Promise.race(started.map((one) => one.failed));
  failed.catch(() => {});
  return { failed, abandon, finish: async () => void (await Promise.all(started.map((one) => one.finish()))) };
}
