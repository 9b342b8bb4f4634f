import { AMQP_ROWS } from './rows/amqp.ts';
import { CODEC_ROWS } from './rows/codecs.ts';
import { KAFKA_ROWS } from './rows/kafka.ts';
import { LATENCY_ROWS } from './rows/latency.ts';
import type { Row } from './rows/row.ts';
import { TOGETHER_ROWS } from './rows/together.ts';
import type { Declaration, Durability, Protocol } from './workload.ts';

export type { Row };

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

export const ROWS: readonly Row[] = [...KAFKA_ROWS, ...CODEC_ROWS, ...AMQP_ROWS, ...TOGETHER_ROWS, ...LATENCY_ROWS];
