import type { BrokerName } from './brokers.ts';
import { type Results, samplesOf } from './results.ts';
import { PEER_DURABILITY, type Row } from './rows.ts';
import { summarise } from './statistics.ts';
import type { Protocol, Sample } from './workload.ts';

export const PEERS: Record<Protocol, { name: BrokerName; title: string }> = {
  kafka: { name: 'kafka', title: 'Kafka' },
  amqp: { name: 'rabbitmq', title: 'RabbitMQ' },
};

/** A generator is one thread. So is the part of Kafka's tools that makes or takes records. */
const CLIENT_BOUND_CORES = 0.85;

/** A row's runs on Headrace, beside those that they are compared with. */
export interface Pairing {
  row: Row;
  against: string;
  ours: Sample[];
  theirs: Sample[];
  /** A run on either side failed, so the others prove nothing. */
  failed: boolean;
}

export function pair(row: Row, results: Results): Pairing {
  const { name, protocol, durability, baseline } = row;
  const peer = PEERS[protocol];
  const [theirRow, theirBroker] = baseline ? [baseline, 'headrace' as const] : [name, peer.name];
  const hasFailed = (rowName: string, broker: BrokerName): boolean =>
    results.runs.some((run) => run.row === rowName && run.broker === broker && 'failure' in run);
  return {
    row,
    against: baseline
      ? `Headrace, ${baseline.split(', ')[0]}`
      : `${peer.title}, ${PEER_DURABILITY[protocol][durability].label}`,
    ours: samplesOf(results, name, 'headrace'),
    theirs: samplesOf(results, theirRow, theirBroker),
    failed: hasFailed(name, 'headrace') || hasFailed(theirRow, theirBroker),
  };
}

/** Whether the client was the limit on both sides, so that the rates say little of the brokers. */
export function isClientBound({ ours, theirs }: Pairing): boolean {
  return [ours, theirs].every(
    (samples) =>
      samples.length > 0 && summarise(samples.map(({ clientCores }) => clientCores)).median >= CLIENT_BOUND_CORES,
  );
}
