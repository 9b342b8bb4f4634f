import { DescribeProducers } from '../../../../protocols/kafka/admin/describe-producers.ts';
import { Fetch } from '../../../../protocols/kafka/requests/fetch-api.ts';
import { ListOffsets } from '../../../../protocols/kafka/requests/list-offsets.ts';
import { Produce } from '../../../../protocols/kafka/requests/produce.ts';
import { type Decoded, ZERO_UUID } from '../../../../protocols/kafka/wire/schema.ts';
import type { Cluster } from './cluster.ts';
import { check } from './failure.ts';
import { askLeaders, type Outcomes, type Place } from './leaders.ts';

const ISOLATION_LEVELS = { uncommitted: 0, committed: 1 } as const;
const CONSUMER = -1;
const ALL_REPLICAS = -1;
const TIMEOUT_MS = 20_000;
const LAST_FETCH_BY_NAME = 12;
const BOUNDS = {
  start: { timestamp: -2, isolationLevel: ISOLATION_LEVELS.uncommitted },
  /** Where the first open transaction begins, or else the end. */
  stable: { timestamp: -1, isolationLevel: ISOLATION_LEVELS.committed },
  end: { timestamp: -1, isolationLevel: ISOLATION_LEVELS.uncommitted },
} as const;

export type Listed = Decoded<typeof ListOffsets.response>['topics'][number]['partitions'][number];
export type Fetched = Decoded<typeof Fetch.response>['responses'][number]['partitions'][number];
export type Produced = Decoded<typeof Produce.response>['responses'][number]['partitionResponses'][number];
export type Producers = Decoded<typeof DescribeProducers.response>['topics'][number]['partitions'][number];

export function listOffsets(
  cluster: Cluster,
  places: readonly Place[],
  bound: keyof typeof BOUNDS,
): Promise<Outcomes<Listed>> {
  const { timestamp, isolationLevel } = BOUNDS[bound];
  return askLeaders(cluster, places, 'list the offsets of', async (connection, shares) => {
    const topics = shares.map(({ name, items }) => ({
      name,
      partitions: items.map(({ index }) => ({ partitionIndex: index, timestamp })),
    }));
    const request = { replicaId: CONSUMER, isolationLevel, topics, timeoutMs: TIMEOUT_MS };
    return (await connection.send(ListOffsets, request)).topics;
  });
}

/** Each broker sends up to `maxBytes`, and its first batch in any case. */
export function fetchBatches(
  cluster: Cluster,
  reads: readonly (Place & { readonly offset: number; readonly maxBytes: number })[],
  maxBytes: number,
  isolation: keyof typeof ISOLATION_LEVELS = 'committed',
): Promise<Outcomes<Fetched>> {
  return askLeaders(cluster, reads, 'read', async (connection, shares) => {
    const topics = shares.map(({ name, topicId, items }) => ({
      topic: name,
      topicId,
      partitions: items.map((read) => ({
        partition: read.index,
        fetchOffset: read.offset,
        partitionMaxBytes: read.maxBytes,
      })),
    }));
    const request = { maxWaitMs: 0, minBytes: 0, maxBytes, isolationLevel: ISOLATION_LEVELS[isolation], topics };
    const hasIds = shares.every(({ topicId }) => topicId !== ZERO_UUID);
    const response = await connection.send(Fetch, request, hasIds ? undefined : LAST_FETCH_BY_NAME);
    check(response, `read from ${cluster.side}`);
    return response.responses.map((topic) => ({ ...topic, name: topic.topic }));
  });
}

/** Each batch must carry a producer and a sequence, since it may be sent more than once. */
export function produceBatches(
  cluster: Cluster,
  writes: readonly (Place & { readonly batch: Buffer })[],
  transactionalId: string | null = null,
): Promise<Outcomes<Produced>> {
  return askLeaders(cluster, writes, 'write to', async (connection, shares) => {
    const topicData = shares.map(({ name, topicId, items }) => ({
      name,
      topicId,
      partitionData: items.map(({ index, batch }) => ({ index, records: batch })),
    }));
    const request = { transactionalId, acks: ALL_REPLICAS, timeoutMs: TIMEOUT_MS, topicData };
    return (await connection.send(Produce, request)).responses.map((topic) => ({
      ...topic,
      partitions: topic.partitionResponses.map((answer) => ({ ...answer, partitionIndex: answer.index })),
    }));
  });
}

export function describeProducers(cluster: Cluster, places: readonly Place[]): Promise<Outcomes<Producers>> {
  return askLeaders(cluster, places, 'list the producers of', async (connection, shares) => {
    const topics = shares.map(({ name, items }) => ({ name, partitionIndexes: items.map(({ index }) => index) }));
    return (await connection.send(DescribeProducers, { topics })).topics;
  });
}
